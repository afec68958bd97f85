// The `${state}` of MCP servers: one for each plugin, lineage and holder. Each is an allocation that no caller can name.
import { randomUUID } from 'node:crypto';
import { type Holder, isNamed, requireOneCaller } from '../../schemas/callers.js';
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

const NOT_EMPTY = `SELECT plugin, lineage, server_states.caller AS caller, files, size, realm, allocation
  FROM server_states JOIN allocations ON name = allocation
  WHERE plugin = coalesce(?, plugin) AND (files > 0 OR EXISTS (SELECT 1 FROM empty_folders WHERE empty_folders.allocation = name))
  ORDER BY plugin, lineage, server_states.caller, realm`;

type StoredState = ServerState & Holder & { allocation: string };

const shown = ({ realm: _realm, allocation: _allocation, ...state }: StoredState): ServerState => state;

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
  list(filter: StateFilter): ServerState[] {
    return this.#matching(filter).map(shown);
  }

  /** Empties each once the call that is using it has ended. Gives what they held. */
  async clear(filter: StateFilter, signal: AbortSignal): Promise<ServerState[]> {
    const held = this.#matching(filter);
    requireOneCaller(filter.caller, held);
    for (const { allocation } of held)
      await this.turns.run(allocation, () => this.store.erase(() => this.allocations.reset(allocation)), signal);
    return held.map(shown);
  }

  #matching({ plugin, caller }: StateFilter): StoredState[] {
    const states = this.store.rows<StoredState>(NOT_EMPTY, plugin ?? null);
    return states.filter((state) => caller === undefined || isNamed(state, caller));
  }
}
