import type { Problem } from '../../schemas/errors.js';
import type { Registry } from '../../station/registry/registry.js';
import { Setting } from '../../station/store/setting.js';
import type { Store } from '../../station/store/store.js';
import type { Memory } from '../plan/changes.js';
import type { Anchors } from '../trust/history.js';
import type { Decision, Signature } from './decision.js';
import { History } from './history.js';
import { Holdups, type Holdup } from './holdups.js';
import { Log, type Dated } from './log.js';
import { Probations } from './probations.js';
import { Verdicts } from './verdicts.js';

/** How a pass ended: the commit that it tried, and whatever kept it from using that commit. */
export interface PassResult {
  commit: string | null;
  problems: Problem[];
}

/** The reconciler's memory. It lives in the station's database, so it changes in the same transactions. */
export class Ledger {
  readonly trusted: Setting<string>;
  readonly vouched: Setting<string>;
  readonly lastPass: Setting<PassResult>;
  /** The hash of the outcome that the newest status commit tells. */
  readonly reported: Setting<string>;
  /** The key of the station whose name this one takes over, until it has reported. */
  readonly adopted: Setting<string>;
  /** Tells a restored station from the one whose key it has. */
  readonly incarnation: Setting<string>;
  readonly pushProblem: Setting<Problem>;
  readonly suspension: Setting<Dated<Signature>>;
  readonly probations: Probations;
  readonly history: History;
  readonly verdicts: Verdicts;
  readonly holdups: Holdups;
  readonly log: Log;

  constructor(private readonly store: Store) {
    this.trusted = new Setting(store, 'trusted');
    this.vouched = new Setting(store, 'vouched');
    this.lastPass = new Setting(store, 'last_pass');
    this.reported = new Setting(store, 'reported');
    this.adopted = new Setting(store, 'adopted');
    this.incarnation = new Setting(store, 'incarnation');
    this.pushProblem = new Setting(store, 'push_problem');
    this.suspension = new Setting(store, 'suspension');
    this.probations = new Probations(store);
    this.history = new History(store);
    this.verdicts = new Verdicts(store);
    this.holdups = new Holdups(store);
    this.log = new Log(store);
  }

  anchors(): Anchors {
    return { trusted: this.trusted.get(), vouched: this.vouched.get() };
  }

  memory(registry: Registry): Memory {
    const revoked = registry.revocations.all();
    return {
      isRevoked: (plugin) => revoked.has(plugin),
      unapplied: (plugin) => this.history.unapplied(plugin),
      earlierJudges: (manifest, judges) => this.history.earlierJudges(manifest, judges),
      approvedIn: (key) => this.verdicts.approvedIn(key),
    };
  }

  /** The decision is logged only if the holdup is news. */
  holdUp(holdup: Holdup, decision: Decision): void {
    this.store.transaction(() => {
      if (this.holdups.set(decision.plugin, holdup)) this.log.add(decision);
    });
  }
}
