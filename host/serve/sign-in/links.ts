// The links by which callers over HTTP sign in to an MCP server. A link is one caller's, and opens nothing by itself.
import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Code } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { callerSecrets, hasCallerCredentials } from '../../../schemas/remote.js';
import type { Registry } from '../../../station/registry/registry.js';
import type { ToolOutcome } from '../../owner/operations/calls.js';
import type { Admitted } from '../mcp/admission.js';

export interface Link {
  id: string;
  plugin: string;
  admitted: Admitted;
}

/** A wrong key looks like any other failure of a local server. */
const MAY_BE_THE_KEY: Code[] = ['plugin_error', 'plugin_trapped', 'server_forbidden'];

export const randomId = (): string => randomBytes(24).toString('base64url');

export class Links {
  readonly #byId = new LRUCache<string, Link>({ max: LIMITS.sign_in_steps, ttl: LIMITS.sign_in_ms });
  /** One caller has one link for a plugin, so that none can crowd out the others'. */
  readonly #ids = new LRUCache<string, string>({ max: LIMITS.sign_in_steps, ttl: LIMITS.sign_in_ms });

  constructor(private readonly registry: Registry) {}

  get(id: string): Link | undefined {
    return this.#byId.get(id);
  }

  finish({ id }: Link): void {
    this.#byId.delete(id);
  }

  /** The link is added on the way to the client, so no record holds it. */
  readonly offer = (admitted: Admitted, outcome: ToolOutcome): ToolOutcome => {
    const { plugin, error, notes } = outcome;
    const grant = error && this.registry.currentGrant(plugin);
    if (!error || !grant) return outcome;
    if (error.code === 'sign_in_required') {
      const next = hasCallerCredentials(grant)
        ? `Open this link in a browser, then call again: ${this.#addressFor(admitted, plugin)}`
        : `An operator must run \`station login ${plugin}\` on the station`;
      return { ...outcome, error: { ...error, message: `${error.message}. ${next}` } };
    }
    const secrets = callerSecrets(grant);
    if (secrets.length === 0 || !MAY_BE_THE_KEY.includes(error.code)) return outcome;
    const text = `if your ${secrets.join(' or ')} is the cause, give another at ${this.#addressFor(admitted, plugin)}`;
    return { ...outcome, notes: [...notes, { plugin: 'Stationmaster', text }] };
  };

  #addressFor(admitted: Admitted, plugin: string): string {
    const key = `${admitted.key} ${plugin}`;
    const id = this.get(this.#ids.get(key) ?? '')?.id ?? randomId();
    this.#ids.set(key, id);
    this.#byId.set(id, { id, plugin, admitted });
    return `${admitted.url}/sign-in/${id}`;
  }
}
