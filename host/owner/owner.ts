// The composition root: a claimed home, put together with the adapters.
import { EventEmitter } from 'node:events';
import type { Lever } from '../../reconciler/ledger/decision.js';
import { Ledger } from '../../reconciler/ledger/ledger.js';
import { Levers } from '../../reconciler/levers.js';
import type { PassReport, Reconciler } from '../../reconciler/reconciler.js';
import type { Invocation } from '../../station/invoke/records.js';
import { Station } from '../../station/station.js';
import { builderService } from '../builder/service.js';
import { type Following, type Home, requireFollowing } from '../home/home.js';
import { openPorts, type OpenPorts } from '../ports.js';
import { Announcer } from './commit-status.js';
import type { Claim } from './lock.js';
import { Passes } from './passes.js';
import { Tokens } from './tokens.js';

interface Events {
  pass: [report: PassReport, duration_ms: number];
  /** A live call has ended. */
  invocation: [Invocation];
  /** Something has happened that git has yet to hear. */
  news: [];
  lever: [Lever];
  /** A generation has started its probation, perhaps long before its pass ends. */
  probation: [plugin: string];
  /** Something failed where nobody waits for an answer. */
  fault: [error: unknown];
}

export class Owner {
  readonly events = new EventEmitter<Events>();
  readonly passes = new Passes(() => this.reconciler(), {
    passed: (...told) => this.events.emit('pass', ...told),
    emit: (event) => event.type === 'probation' && this.events.emit('probation', event.plugin),
  });
  readonly following: Following;
  readonly station: Station;
  readonly ledger: Ledger;
  readonly announcer: Announcer;
  readonly levers: Levers;
  readonly tokens: Tokens;
  readonly #ports: OpenPorts;
  #reconciler: Promise<Reconciler> | undefined;

  constructor(
    readonly home: Home,
    private readonly claim: Claim,
    daemon = false,
  ) {
    this.following = requireFollowing(home, claim.store);
    this.#ports = openPorts(home.directory, daemon);
    const builder = builderService({
      home,
      following: this.following,
      store: claim.store,
      ports: this.#ports,
      forge: () => this.announcer.forge(),
    });
    this.station = new Station(claim.store, { ...this.#ports, services: { ...this.#ports.services, builder } });
    this.ledger = new Ledger(claim.store);
    this.levers = new Levers(this.station, this.ledger, (lever) => this.events.emit('lever', lever));
    this.tokens = new Tokens(claim.store);
    this.announcer = new Announcer(claim.store, this.following, (error) => this.events.emit('fault', error));
    this.events.on('pass', (report) => this.announcer.announce(report));
    this.station.recover();
  }

  /** Loaded on first use, because a call needs neither git nor YAML. */
  reconciler(): Promise<Reconciler> {
    return (this.#reconciler ??= import('./reconciler.js').then(({ reconcilerOf }) => reconcilerOf(this)));
  }

  async close(): Promise<void> {
    await this.passes.between(() => this.#ports.close());
    await this.station.materializations.recovered;
    await this.announcer.settled();
    this.claim.release();
  }
}
