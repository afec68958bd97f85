// R4. A local revocation stands, whatever git says, until it is lifted here.
import { problem, type Problem } from '../../schemas/errors.js';
import type { Store } from '../store/store.js';

export interface Revocation {
  by: string;
  why: string | null;
  at: string;
  /** The artifacts that served, or that runs had added, when it was made, and when it was made again. */
  digests: string[];
}

export function revokedProblem(plugin: string, { by, why, at }: Revocation): Problem {
  const message = `${by} revoked ${plugin} at ${at.slice(0, 19)}Z${why ? `: ${why}` : ''}`;
  return problem('plugin_revoked', message, { hint: `\`station restore ${plugin}\` lifts it` });
}

export class Revocations {
  constructor(private readonly store: Store) {}

  all(): Map<string, Revocation> {
    return this.store.map('SELECT json_array(plugin, json(revocation)) FROM revocations');
  }

  of(plugin: string): Revocation | undefined {
    const sql = 'SELECT revocation FROM revocations WHERE plugin = ?';
    return this.store.remembered(`revocation ${plugin}`, () => this.store.parsed<Revocation>(sql, plugin)[0]);
  }

  /** It takes over the digests of an earlier revocation that still stands. */
  add(plugin: string, revocation: Revocation): void {
    const digests = [...new Set([...(this.of(plugin)?.digests ?? []), ...revocation.digests])];
    this.store.run('REPLACE INTO revocations VALUES (?, ?)', plugin, JSON.stringify({ ...revocation, digests }));
  }

  /** Gives whether the plugin was revoked. */
  lift(plugin: string): boolean {
    return this.store.run('DELETE FROM revocations WHERE plugin = ?', plugin) > 0;
  }
}
