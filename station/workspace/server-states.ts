// The `${state}` of MCP servers: one for each plugin, lineage and holder. Each is an allocation that no caller can name.
import { randomUUID } from 'node:crypto';
import type { Holder } from '../../schemas/callers.js';
import type { Turns } from '../../schemas/semaphore.js';
import type { Store } from '../store/store.js';
import type { Allocations } from './allocations.js';
import { Workspace } from './workspace.js';

export interface ServerState {
  plugin: string;
  /** See `Registry.lineage`. */
  lineage: string;
  caller: string;
  files: number;
  size: number;
}

export interface StateFilter {
  plugin?: string;
  /** With or without its kind: `user:ada` or `ada`. */
  caller?: string;
}

const MATCHING = `FROM server_states JOIN allocations ON name = allocation
  WHERE plugin = coalesce(?, plugin) AND coalesce(? IN (caller, substr(caller, instr(caller, ':') + 1)), TRUE)
  AND (files > 0 OR EXISTS (SELECT 1 FROM empty_folders WHERE empty_folders.allocation = name))
  ORDER BY plugin, lineage, caller, realm`;

export class ServerStates {
  constructor(
    private readonly store: Store,
    private readonly allocations: Allocations,
    private readonly turns: Turns,
  ) {}

  open(plugin: string, lineage: string, { caller, realm }: Holder): Workspace {
    const sql = 'SELECT allocation FROM server_states WHERE plugin = ? AND lineage = ? AND caller = ? AND realm = ?';
    const [known] = this.store.values<string>(sql, plugin, lineage, caller, realm);
    const allocation = known ?? `state:${randomUUID()}`;
    if (known === undefined)
      this.store.transaction(() => {
        this.allocations.reset(allocation);
        this.store.insert('server_states', { plugin, lineage, caller, realm, allocation });
      });
    return new Workspace(this.store, allocation, '');
  }

  /** Those that are not empty. */
  list({ plugin, caller }: StateFilter): ServerState[] {
    return this.store.rows(`SELECT plugin, lineage, caller, files, size ${MATCHING}`, plugin ?? null, caller ?? null);
  }

  /** Empties each once the call that is using it has ended. Gives what they held. */
  async clear(filter: StateFilter, signal: AbortSignal): Promise<ServerState[]> {
    const held = this.list(filter);
    for (const name of this.store.values<string>(
      `SELECT name ${MATCHING}`,
      filter.plugin ?? null,
      filter.caller ?? null,
    ))
      await this.turns.run(name, () => this.store.erase(() => this.allocations.reset(name)), signal);
    return held;
  }
}
