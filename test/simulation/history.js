// Plays one random history, the same for the same seed.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { Levers } from '../../dist/reconciler/levers.js';
import { check } from './model.js';
import { Host, SimulatedStation } from './world.js';

const IDS = ['a', 'b', 'c'];
const BOTH = ['workspace-read', 'workspace-write'];
const BY = { by: 'simulation', why: null };
const WATCH = { signal: new AbortController().signal, progress() {} };
const STEPS = 24;

class History {
  #draws = 0;
  host = new Host();
  log = [];

  constructor(seed) {
    this.seed = seed;
    const signers = this.pick([undefined, ['ops', 'bot']]);
    const config = { plugins: {}, grants: {}, forbid: 'x', signers, broken: undefined };
    for (const id of ['a', 'b']) this.publish(config, id, 'none');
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

  publish(config, id, flaw = this.pick(['none', 'none', 'none', 'x', 'y', 'smoke'])) {
    config.plugins[id] = {
      version: `${this.#draws++}`,
      flaw,
      capabilities: this.pick([BOTH, BOTH, [BOTH[0]]]),
      born: this.host.commits.size,
    };
    config.grants[id] ??= { capabilities: BOTH };
  }

  edits = {
    upgrade: (config) => this.publish(config, this.pick(IDS)),
    'upgrade a': (config) => this.publish(config, 'a'),
    'upgrade two': (config) =>
      IDS.filter((id, _, all) => id !== all[this.#draws % 3]).forEach((id) => this.publish(config, id)),
    grant: (config) =>
      (config.grants[this.pick(IDS)] = {
        capabilities: this.pick([BOTH, BOTH, [BOTH[0]], []]),
        disabled: this.pick([false, false, false, true]),
      }),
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

  async accept(station) {
    const { oid } = this.host.head;
    const done = await station.reconciler.accept(oid, BY).then(
      () => true,
      (error) => assert.match(error.code, /nothing_held|remote_unreachable/),
    );
    if (done) station.accepted.add(oid);
  }

  steps = {
    commit: () => this.commit(this.host.head),
    rewrite: () => this.commit(this.pick(this.host.line().slice(-3))),
    poll: (station) => this.poll(station),
    crash: async (station) => {
      station.crashAt(this.pick([1, 2, 3, 5, 8, 11, 14, 17, 21, 26, 32, 40]) + this.pick([0, 1, 2]));
      const before = station.ledger.trusted.get();
      await station.reconciler.reconcile(WATCH).catch((error) => assert.equal(error.message, 'crashed'));
      station.start();
      const after = station.ledger.trusted.get();
      if (before && after !== this.host.head.oid && !this.host.line(after).some(({ oid }) => oid === before))
        station.replayCutAt = after;
    },
    'commit during a pass': async (station) => {
      let looking;
      let what;
      const progress = () =>
        (looking ??= ((what = this.commit(this.host.head)), station.reconciler.lookAhead().catch(() => {})));
      await station.reconciler.reconcile({ ...WATCH, progress });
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
    accept: (station) => this.accept(station),
    retry: ({ station, ledger }) => new Levers(station, ledger, () => {}).retry(null, BY),
    write: async (station) => {
      const request = {
        command: this.pick(IDS),
        input: `file-${this.#draws}`,
        allocation: 'default',
        caller: 'simulation',
      };
      const started = await station.station.invoker.begin(request).catch(() => undefined);
      if ((await started?.ended)?.state === 'succeeded') station.acknowledged.add(request.input);
    },
  };

  mend() {
    Object.assign(this.host, { down: false, refusing: false });
    for (const station of this.stations) station.judgeDown = false;
  }

  async play() {
    const weighted = [
      ...Object.keys(this.steps),
      ...Array(5).fill('commit'),
      ...Array(6).fill('poll'),
      'mend',
      'accept',
    ];
    for (let step = 0; step < STEPS; step++) {
      const [name, station] = [this.pick(weighted), this.pick(this.stations)];
      this.log.push(`${name} on ${station.name}`);
      const told = (await this.steps[name](station)) ?? '';
      this.log.push(`${this.log.pop()} ${told}`);
      for (const each of this.stations) check(each, false);
    }
    await this.converge();
  }

  /** Whatever has happened, one good commit and at most one acceptance make every station ready. */
  async converge() {
    this.mend();
    const config = { plugins: {}, grants: {}, forbid: 'x', signers: undefined, broken: undefined };
    for (const id of IDS) this.publish(config, id, 'none');
    this.host.commit(config, this.host.head.config.signers?.[0]);
    for (const station of this.stations) {
      this.log.push(`converge on ${station.name}`);
      await this.accept(station);
      await this.poll(station);
      assert.equal(JSON.parse(station.reports.at(-1).files['status.json']).state, 'ready');
    }
  }
}

export async function play(seed) {
  const history = new History(seed);
  try {
    await history.play();
  } catch (error) {
    throw new Error(`seed ${seed}: ${error.message}\n${history.log.join('\n')}`, { cause: error });
  } finally {
    for (const { store } of history.stations) store.close();
  }
}
