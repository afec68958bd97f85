// The composition root: a claimed home, put together with the adapters.
import { openWasmRuntimes } from '../adapters/runtimes/sandboxed.js';
import { Ledger } from '../reconciler/ledger/ledger.js';
import type { Reconciler } from '../reconciler/reconciler.js';
import { Station } from '../station/station.js';
import type { Claim } from './claim.js';
import { requireFollowing, type Following, type Home } from './home.js';

export class Owner {
  readonly following: Following;
  readonly station: Station;
  readonly ledger: Ledger;
  readonly #wasm = openWasmRuntimes();
  #reconciler: Promise<Reconciler> | undefined;

  constructor(
    readonly home: Home,
    private readonly claim: Claim,
  ) {
    this.following = requireFollowing(home, claim.store);
    this.station = new Station(claim.store, this.#wasm.runtimes);
    this.ledger = new Ledger(claim.store);
    this.station.recover();
  }

  /** Loaded on first use, because a call needs neither git nor YAML. */
  reconciler(): Promise<Reconciler> {
    const { home, following, station, ledger } = this;
    return (this.#reconciler ??= Promise.all([import('../reconciler/reconciler.js'), import('./remote.js')]).then(
      ([{ Reconciler }, { sourceOf, statusBranchOf }]) =>
        new Reconciler(following.name, station, ledger, sourceOf(home, following), statusBranchOf(home, following)),
    ));
  }

  async close(): Promise<void> {
    await this.#wasm.close();
    this.claim.release();
  }
}
