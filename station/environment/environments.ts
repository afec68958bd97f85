// The environments that serve, and what each resolves to now.
import { hashOf } from '../../schemas/digest.js';
import { type Environment, givesCommand, RESOLVE } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { mapping } from '../../schemas/guards.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS, limitsFor } from '../../schemas/limits.js';
import type { ServerMethod } from '../../schemas/server.js';
import { isWithheld } from '../invoke/authority.js';
import { withoutCapabilities } from '../registry/describe.js';
import type { Serving } from '../registry/registry.js';
import type { Station } from '../station.js';
import { confirmingTimeouts } from '../timeouts.js';
import { type Member, type PluginLookup, resolve, type Resolved, type Tool } from './resolve.js';
import { answerKey, readEnvironments, storedAnswer } from './stored.js';

/** A tool's descriptor and its executor come from one of these, so they always share a generation (E5). */
export type LiveMember = Member & Serving;
export type Live = Resolved<LiveMember>;

export class Environments {
  readonly #latest = new Map<string, { version: string; resolved: Promise<Live> }>();

  constructor(private readonly deps: Pick<Station, 'store' | 'registry' | 'artifacts' | 'runtimes' | 'services'>) {}

  all(): Map<string, Environment> {
    return readEnvironments(this.deps.store);
  }

  /** Those that select one of `plugins`, each with the first that it does. */
  selecting(plugins: string[]): { environment: Environment; plugin: string }[] {
    const sql = `SELECT json_object('environment', json(document), 'plugin', plugin) FROM (
      SELECT id, document, (SELECT value FROM json_each(document, '$.plugins') WHERE value IN (SELECT value FROM json_each(?)) ORDER BY key) AS plugin
      FROM environments) WHERE plugin IS NOT NULL ORDER BY id`;
    return this.deps.store.parsed(sql, JSON.stringify(plugins));
  }

  get(id: string): Environment | undefined {
    const { store } = this.deps;
    const sql = 'SELECT document FROM environments WHERE id = ?';
    return store.remembered(`environment ${id}`, () => store.parsed<Environment>(sql, id)[0]);
  }

  require(id: string): Environment {
    const environment = this.get(id);
    if (environment) return environment;
    const hint = `those that do: ${[...this.all().keys()].join(', ') || 'none'}`;
    throw new StationError('environment_unknown', `no environment ${id} serves`, { hint });
  }

  set(id: string, environment: Environment | null): void {
    if (environment) this.deps.store.run('REPLACE INTO environments VALUES (?, ?)', id, JSON.stringify(environment));
    else this.deps.store.run('DELETE FROM environments WHERE id = ?', id);
  }

  /** A hash that changes whenever the environment might resolve differently. */
  version(environment: Environment): string {
    const sql = `SELECT json_array(plugin, generation, (SELECT max(revision) FROM policies WHERE plugin = serving.plugin))
      FROM serving WHERE plugin IN (SELECT value FROM json_each(?)) ORDER BY plugin`;
    return hashOf([environment, this.deps.store.values(sql, JSON.stringify(environment.plugins))]);
  }

  /** E5. A refresh that fails keeps the last valid environment until the version changes again. */
  current(id: string): Promise<Live> {
    const environment = this.require(id);
    const version = this.deps.store.remembered(`version ${id}`, () => this.version(environment));
    const last = this.#latest.get(id);
    if (last?.version === version) return last.resolved;
    const resolved = resolve(environment, this.lookup()).catch(
      (error: unknown) => last?.resolved.catch(() => Promise.reject(error)) ?? Promise.reject(error),
    );
    this.#latest.set(id, { version, resolved });
    resolved.catch(() => this.#latest.get(id)?.resolved === resolved && this.#latest.delete(id));
    return resolved;
  }

  /** R4. The tools that callers may use at this moment, however long ago `live` was resolved. */
  usable(live: Live, tools = live.tools): Tool<LiveMember>[] {
    const { registry } = this.deps;
    const now = this.get(live.environment.id);
    // A server may have hundreds of tools, and its manifest is read with its grant.
    const grants = new Map(
      [...new Set(tools.map(({ member }) => member))].map((one) => [one, registry.latestOf(one)?.grant]),
    );
    return tools.filter(({ name, command, member }) => {
      const { manifest } = member;
      const grant = grants.get(member);
      const selected =
        now &&
        (member.guest || now.plugins.includes(manifest.id)) &&
        !now.withdrawn?.includes(manifest.id) &&
        ((now.only ?? now.tools)?.includes(name) ?? true);
      return (
        selected && grant && !grant.disabled && givesCommand(grant, command) && !registry.revocations.of(manifest.id)
      );
    });
  }

  /** The usable tools that callers are shown. Calling a tool that its service withholds gets that service's reason. */
  listed(live: Live, method: ServerMethod = 'tools/call'): Tool<LiveMember>[] {
    const tools = live.tools.filter((tool) => tool.method === method);
    return this.usable(live, tools).filter(
      ({ member, command }) => !isWithheld(member.grant, command, this.deps.services),
    );
  }

  /** The plugins that serve. */
  lookup(): PluginLookup<LiveMember> {
    const { registry } = this.deps;
    return {
      member: async (plugin) => {
        const serving = registry.serving(plugin);
        return serving && { ...serving, description: registry.description(plugin, serving.generation) };
      },
      ask: (member, config) => this.ask(member, config),
      // R4. An environment goes on serving when a plugin loses `intercepts` or a command. Each call then skips those hooks, and those tool gates block.
      checksGrant: ({ guest }) => guest === true,
    };
  }

  /** Runs a plugin's `resolve`. The answer is stored, so callers get what the gate saw, and a revoked plugin need not run again. */
  async ask({ manifest, grant }: Member, config: Json): Promise<Json> {
    const { store, registry, artifacts, runtimes } = this.deps;
    const key = answerKey(manifest, config);
    const kept = storedAnswer(store, key);
    if (kept !== undefined) return kept;
    if (grant.disabled || registry.isRevokedArtifact(manifest))
      throw new StationError('plugin_revoked', 'it is revoked');
    const answer = await confirmingTimeouts(() =>
      withoutCapabilities(runtimes, manifest.runtime, {
        artifact: artifacts.get(manifest.sha256),
        entry: { kind: 'invoke', command: RESOLVE, input: JSON.stringify(config) },
        limits: limitsFor(manifest.runtime, grant.limits),
        lane: 'probe',
        signal: new AbortController().signal,
      }),
    );
    // A hook can announce a new live version at every step.
    const transient = mapping(config) && '$live_version' in config ? 1 : null;
    store.transaction(() => {
      store.run('INSERT OR IGNORE INTO contributions VALUES (?, ?, ?)', key, JSON.stringify(answer), transient);
      const older = 'SELECT rowid FROM contributions WHERE transient ORDER BY rowid DESC LIMIT -1 OFFSET ?';
      if (transient) store.run(`DELETE FROM contributions WHERE rowid IN (${older})`, LIMITS.live_versions);
    });
    return answer;
  }
}
