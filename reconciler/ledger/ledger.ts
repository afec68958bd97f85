import type { Problem } from '../../schemas/errors.js';
import { Setting } from '../../station/store/setting.js';
import type { Store } from '../../station/store/store.js';
import type { Memory } from '../plan/changes.js';
import type { Decision } from './decision.js';
import { History } from './history.js';
import { Holdups, type Holdup } from './holdups.js';
import { Log } from './log.js';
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
  readonly pushProblem: Setting<Problem>;
  readonly history: History;
  readonly verdicts: Verdicts;
  readonly holdups: Holdups;
  readonly log: Log;

  constructor(private readonly store: Store) {
    this.trusted = new Setting(store, 'trusted');
    this.vouched = new Setting(store, 'vouched');
    this.lastPass = new Setting(store, 'last_pass');
    this.reported = new Setting(store, 'reported');
    this.pushProblem = new Setting(store, 'push_problem');
    this.history = new History(store);
    this.verdicts = new Verdicts(store);
    this.holdups = new Holdups(store);
    this.log = new Log(store);
  }

  memory(): Memory {
    return {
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
