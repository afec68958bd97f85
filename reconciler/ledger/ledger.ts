import type { Environment, Grant, Retention, Signer } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { UiAccess } from '../../schemas/ui-access.js';
import type { Registry } from '../../station/registry/registry.js';
import { rollbackTarget } from '../../station/registry/way-back.js';
import { Setting } from '../../station/store/setting.js';
import type { Store } from '../../station/store/store.js';
import type { Memory } from '../plan/changes.js';
import type { Delivery, StatusCommit } from '../ports.js';
import { type Decision, type Attribution, subjectOfDecision } from './decision.js';
import { History } from './history.js';
import { type Condition, Conditions } from './conditions.js';
import { type Dated, Log } from './log.js';
import { Probations } from './probations.js';
import { Verdicts } from './verdicts.js';

/** How a pass ended: the commit that it tried, and whatever kept it from using that commit. */
export interface PassResult {
  commit: string | null;
  problems: Problem[];
}

/** All that one commit narrows, as each document before and after. */
export interface Narrowings {
  grants: { from: Grant; to: Grant }[];
  environments: { from: Environment; to: Environment }[];
  ui?: { from: UiAccess; to: UiAccess | null };
}

/** The latest commit that changed any of `paths`, which are all that the station reads. `hash` is of what they hold. */
export interface ConfigChange {
  commit: string;
  paths: string[];
  hash: string;
}

/** The reconciler's memory. It lives in the station's database, so it changes in the same transactions. */
export class Ledger {
  readonly trusted: Setting<string>;
  /** The latest date of a trusted commit that is not a builder's. */
  readonly trustedTime: Setting<number>;
  /** The root commit, from `station follow` until it is trusted. */
  readonly vouched: Setting<string>;
  /** The signers of the last valid, trusted station.yaml. */
  readonly signers: Setting<Signer[] | null>;
  /** What operators have removed in commits behind a held one, by commit. */
  readonly withheld: Setting<Record<string, Narrowings>>;
  readonly configChange: Setting<ConfigChange>;
  /** Git's ids of the large verifiers that were not downloaded when their commits were trusted, by their pins. */
  readonly verifierFiles: Setting<Record<string, string[]>>;
  readonly lastPass: Setting<PassResult>;
  /** When a drift check was last due and made, in milliseconds since 1970. Without it, the next pass makes one. */
  readonly driftChecked: Setting<number>;
  /** The hash of the outcome in the newest status commit, and that commit's number. */
  readonly reported: Setting<string>;
  /** The key of the station whose name this one takes over, until it has reported. */
  readonly adopted: Setting<string>;
  /** The id of the last status commit that is known to have arrived. */
  readonly delivered: Setting<string>;
  /** A random id that tells a restored station apart from the original, whose key it shares. */
  readonly incarnation: Setting<string>;
  readonly pushProblem: Setting<Problem>;
  readonly suspension: Setting<Dated<Attribution>>;
  /** That of the last config that was applied. */
  readonly retention: Setting<Retention>;
  /** Who may do what on the web page. */
  readonly uiAccess: Setting<UiAccess | null>;
  /** Set while a suspension or a blackout window keeps a change to that from landing. */
  readonly uiAccessWaits: Setting<true>;
  /** The provider and claim that name users, and since when. An earlier call under the same name may be another person's. */
  readonly userRealm: Setting<{ realm: string; since: string | null }>;
  readonly probations: Probations;
  readonly history: History;
  readonly verdicts: Verdicts;
  readonly conditions: Conditions;
  readonly log: Log;
  /** Counts this process's health rollbacks, which may come in the middle of a pass. */
  rollbacks = 0;

  constructor(private readonly store: Store) {
    this.trusted = new Setting(store, 'trusted');
    this.trustedTime = new Setting(store, 'trusted_time');
    this.signers = new Setting(store, 'signers');
    this.withheld = new Setting(store, 'withheld');
    this.vouched = new Setting(store, 'vouched');
    this.configChange = new Setting(store, 'config_change');
    this.verifierFiles = new Setting(store, 'verifier_files');
    this.delivered = new Setting(store, 'delivered');
    this.driftChecked = new Setting(store, 'drift_checked');
    this.lastPass = new Setting(store, 'last_pass');
    this.reported = new Setting(store, 'reported');
    this.adopted = new Setting(store, 'adopted');
    this.incarnation = new Setting(store, 'incarnation');
    this.pushProblem = new Setting(store, 'push_problem');
    this.suspension = new Setting(store, 'suspension');
    this.retention = new Setting(store, 'retention');
    this.uiAccess = new Setting(store, 'ui_access');
    this.uiAccessWaits = new Setting(store, 'ui_access_waits');
    this.userRealm = new Setting(store, 'user_realm');
    this.probations = new Probations(store);
    this.history = new History(store);
    this.verdicts = new Verdicts(store);
    this.conditions = new Conditions(store);
    this.log = new Log(store);
  }

  memory(registry: Registry): Memory {
    const revoked = registry.revocations.all();
    return {
      isRevoked: (plugin) => revoked.has(plugin),
      unapplied: (subject) => this.history.unapplied(subject),
      earlierJudges: (manifest, judges) => this.history.earlierJudges(manifest, judges),
      approvedIn: (key) => this.verdicts.approvedIn(key),
      isApproved: (key) => this.verdicts.isApproved(key),
      isOnWayBack: (manifest) => rollbackTarget(this.store, manifest) !== undefined,
    };
  }

  /** The outcome and the number of the last report that was queued. */
  lastQueued(): { outcome: string | undefined; sequence: number } {
    const [outcome, number = '0'] = this.reported.get()?.split(' ') ?? [];
    return { outcome, sequence: Number(number) };
  }

  delivery(): Delivery {
    const queued = this.lastQueued().sequence;
    return { adopted: this.adopted.get(), delivered: this.delivered.get(), sequence: queued - this.log.unsentCount() };
  }

  /** `batch` holds the oldest unsent commits. */
  markSent(batch: StatusCommit[]): void {
    const last = batch.at(-1);
    if (!last) return;
    this.store.transaction(() => {
      this.adopted.clear();
      this.delivered.set(last.id);
      this.log.sent(batch.length);
    });
  }

  /** Logs the decision only if the condition differs from the one before. */
  setCondition(condition: Condition, decision: Decision): void {
    this.store.transaction(() => {
      if (this.conditions.set(subjectOfDecision(decision), condition)) this.log.add(decision);
    });
  }
}
