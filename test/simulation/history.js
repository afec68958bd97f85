// Plays one random history, the same for the same seed.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { OperatorActions } from '../../dist/reconciler/operator-actions.js';
import { HealthWatch } from '../../dist/reconciler/health/watch.js';
import { Loader } from '../../dist/reconciler/load/load.js';
import { withPrediction } from '../../dist/reconciler/review/prediction.js';
import { verifyPrediction } from '../../dist/reconciler/review/verify-prediction.js';
import { authorityOf, check, checkNotWider, generationsOf } from './model.js';
import { Host, inDisposable, SimulatedStation } from './world.js';

const IDS = ['a', 'b', 'c', 'g', 's'];
const BOTH = ['workspace-read', 'workspace-write'];
const FULL = { g: { intercepts: true }, s: { secrets: { T: { env: 'TOKEN' } } } };
const WORKSPACES = [
  undefined,
  { mode: 'live' },
  { mode: 'live', hide: ['!.env'] },
  { mode: 'live', hide: ['notes'] },
  { mode: 'copy', protect: ['notes'] },
];
const SELECTIONS = [['a'], ['a', 'g'], ['a', 'b'], ['a', 'b', 'g'], ['a', 'c', 'g', 's'], ['b', 's']];
const BY = { by: 'simulation', why: null };
const WATCH = { signal: new AbortController().signal, emit() {} };
const STEPS = 24;

class History {
  #draws = 0;
  host = new Host();
  log = [];

  constructor(seed, { afterStep, without = [] } = {}) {
    Object.assign(this, { seed, afterStep, without });
    const signers = this.pick([undefined, ['ops', 'bot']]);
    const config = { plugins: {}, grants: {}, forbid: 'x', signers, broken: undefined };
    for (const id of ['a', 'b', 'g', 's']) this.publish(config, id, 'none');
    config.environment = {
      plugins: this.pick([
        ['a', 'b'],
        ['a', 'g', 's'],
      ]),
    };
    this.host.commit(config);
    this.stations = [new SimulatedStation('one', this.host), new SimulatedStation('two', this.host)];
  }

  pick(choices) {
    return choices[
      createHash('md5')
        .update(`${this.seed} ${this.#draws++}`)
        .digest()
        .readUInt32BE() % choices.length
    ];
  }

  publish(config, id, flaw = this.pick(['none', 'none', 'none', 'x', 'y', 'smoke', 'health', 'health'])) {
    config.plugins[id] = {
      version: `${this.#draws++}`,
      flaw,
      capabilities: this.pick([BOTH, BOTH, [BOTH[0]]]),
      born: this.host.commits.size,
    };
    config.grants[id] ??= { capabilities: BOTH, ...FULL[id] };
  }

  edits = {
    upgrade: (config) => this.publish(config, this.pick(IDS)),
    'upgrade a': (config) => this.publish(config, 'a'),
    'upgrade two': (config) => [this.pick(IDS), this.pick(IDS)].forEach((id) => this.publish(config, id)),
    'upgrade a, badly': (config) => this.publish(config, 'a', this.pick(['health', 'health', 'invalid'])),
    select: (config) =>
      (config.environment = this.pick([
        undefined,
        ...SELECTIONS.map((plugins) => ({ plugins })),
        { plugins: ['a', 'b'], tools: ['b'] },
      ])),
    workspace: (config) => {
      const [{ workspace: _, ...rest } = {}, workspace] = [config.environment, this.pick(WORKSPACES)];
      config.environment &&= { ...rest, ...(workspace && { workspace }) };
    },
    grant: (config) => {
      const id = this.pick(IDS);
      config.grants[id] = {
        capabilities: this.pick([BOTH, BOTH, BOTH, [BOTH[0]], []]),
        disabled: this.pick([false, false, false, true]),
        limits: this.pick([{}, {}, { timeout_ms: 10_000 }, { timeout_ms: 90_000 }]),
        ...this.pick([FULL[id], FULL[id], {}]),
      };
    },
    'drop a grant': (config) => delete config.grants[this.pick(IDS)],
    remove: (config) => delete config.plugins[this.pick(IDS)],
    judges: (config) => (config.forbid = config.forbid === 'x' ? 'y' : 'x'),
    signers: (config) => (config.signers = this.pick([undefined, ['ops', 'bot'], ['next', 'bot'], ['ops', 'next']])),
    break: (config) => (config.broken = this.pick(['station.yaml', 'grants/broken.json', 'plugins/broken.json'])),
    revert: (config) => Object.assign(config, structuredClone(this.pick(this.host.line().slice(-3)).config)),
  };

  commit(parent) {
    const config = {
      ...structuredClone(parent.config),
      broken: this.pick([undefined, undefined, parent.config.broken]),
    };
    const names = Array.from({ length: this.pick([1, 1, 2]) }, () => this.pick(Object.keys(this.edits)));
    for (const name of names) this.edits[name](config);
    const operator = parent.config.signers?.[0];
    const signer = this.pick([operator, operator, operator, operator, operator, operator, 'bot', 'next', undefined]);
    this.host.commit(config, signer, parent);
    return `${names.join(' and ')}, signed by ${signer}: ${JSON.stringify(config)}`;
  }

  async poll(station) {
    await station.reconciler.reconcile(WATCH);
    check(station, true);
  }

  /** An acceptance counts once the station has recorded it, even if it crashes just afterwards. */
  async accept(station, { oid } = this.host.head) {
    const count = () => station.ledger.log.latest(1000, { plugin: oid }).length;
    const before = count();
    await station.reconciler.branch
      .accept(oid, BY)
      .catch((error) => assert.match(error.code ?? error.message, /nothing_held|remote_unreachable|crashed/));
    if (count() > before) station.accepted.add(oid);
  }

  /** Runs each health probe once. */
  async probeHealth(station) {
    const before = await authorityOf(station);
    const watch = new HealthWatch(station.station, station.ledger, { changed() {}, failed: assert.ifError });
    watch.sync();
    do await new Promise(setImmediate);
    while (station.station.leases.all().length > 0);
    await watch.stop();
    checkNotWider(before, await authorityOf(station));
    station.pinned &&= generationsOf(station);
  }

  /** `station verify` of the head against its parent, on the ports of a real station. */
  async review({ ports }) {
    const side = async (commit) => {
      const tree = this.host.source().tree(commit);
      return { commit, tree, ...(await new Loader().load(tree)) };
    };
    const [head, base] = [await side(this.host.head.oid), await side(this.host.head.parent ?? this.host.head.oid)];
    if (head.config)
      await inDisposable.run(true, () =>
        withPrediction(ports, base.config && base, head, head.grants, (prediction) =>
          verifyPrediction(prediction, undefined, WATCH),
        ),
      );
  }

  steps = {
    commit: () => this.commit(this.host.head),
    rewrite: () => this.commit(this.pick(this.host.line().slice(-3))),
    poll: (station) => this.poll(station),
    crash: async (station) => {
      station.crashAt(this.pick([1, 2, 3, 5, 8, 11, 14, 17, 21, 26, 32, 40]) + this.pick([0, 1, 2]));
      if (this.pick([false, false, true])) await this.accept(station, this.pick(this.host.line().slice(-3)));
      await station.reconciler.reconcile(WATCH).catch((error) => assert.equal(error.message, 'crashed'));
      station.start();
    },
    'commit during a pass': async (station) => {
      let looking;
      let what;
      const emit = () =>
        (looking ??=
          ((what = this.commit(this.host.head)), station.reconciler.branch.trustNewCommits().catch(() => {})));
      await station.reconciler.reconcile({ ...WATCH, emit });
      await Promise.resolve(looking);
      return what;
    },
    outage: (station) => {
      const [holder, key] = this.pick([
        [this.host, 'down'],
        [this.host, 'refusing'],
        [station, 'judgeDown'],
      ]);
      holder[key] = true;
      return key;
    },
    mend: () => this.mend(),
    accept: (station) => this.accept(station, this.pick([this.host.head, ...this.host.line().slice(-3)])),
    'probe health': (station) => this.probeHealth(station),
    review: (station) => this.review(station),
    'time out': (station) =>
      station.timeOut(
        this.pick([['slow'], ['paused', 'slow'], ['slow', 'paused', 'paused'], Array(4).fill('paused')]).slice(),
      ),
    'suspend or resume': (station) => this.suspend(station, !station.pinned),
    retry: ({ station, ledger }) => new OperatorActions(station, ledger, () => {}).retry(null, BY),
    write: async (station) => {
      const request = {
        command: this.pick(['a', 'b', 'c']),
        input: `file-${this.#draws}`,
        allocation: 'default',
        caller: 'simulation',
      };
      const started = await station.station.invoker.begin(request).catch(() => undefined);
      if ((await started?.ended)?.state === 'succeeded') station.acknowledged.add(request.input);
    },
  };

  /** While a station is suspended, `pinned` holds the generations that must go on serving. */
  suspend(station, suspended) {
    new OperatorActions(station.station, station.ledger, () => {})[suspended ? 'suspend' : 'resume'](BY);
    station.pinned = suspended ? generationsOf(station) : undefined;
  }

  mend() {
    Object.assign(this.host, { down: false, refusing: false });
    for (const station of this.stations) {
      station.judgeDown = false;
      station.timeOut([]);
    }
  }

  async play() {
    const weighted = [
      ...Object.keys(this.steps).filter((name) => !this.without.includes(name)),
      ...Array(5).fill('commit'),
      ...Array(6).fill('poll'),
      ...Array(2).fill('probe health'),
      'mend',
      'accept',
    ];
    for (let step = 0; step < STEPS; step++) {
      const [name, station] = [this.pick(weighted), this.pick(this.stations)];
      this.log.push(`${name} on ${station.name}`);
      const told = (await this.steps[name](station)) ?? '';
      this.log.push(`${this.log.pop()} ${told}`);
      for (const each of this.stations) check(each, false);
      this.afterStep?.(station);
    }
    await this.converge();
  }

  /** Whatever has happened, one good commit and at most one acceptance make every station ready. */
  async converge() {
    this.mend();
    const config = { plugins: {}, grants: {}, forbid: 'x', signers: undefined, broken: undefined };
    for (const id of IDS) this.publish(config, id, 'none');
    config.environment = { plugins: IDS };
    this.host.commit(config, this.host.head.config.signers?.[0]);
    for (const station of this.stations) {
      this.log.push(`converge on ${station.name}`);
      this.suspend(station, false);
      await this.accept(station);
      await this.poll(station);
      assert.equal(JSON.parse(station.reports.at(-1).files['status.json']).state, 'ready');
    }
  }
}

/** `afterStep` gets the station on which each step was taken, and `without` names steps to leave out. */
export async function play(seed, options) {
  const history = new History(seed, options);
  try {
    await history.play();
  } catch (error) {
    throw new Error(`seed ${seed}: ${error.message}\n${history.log.join('\n')}`, { cause: error });
  } finally {
    for (const station of history.stations) await station.close();
  }
}
