// The outside of a simulated station: a git host and a runtime, both in memory so that thousands of histories are quick.
// The reconciler, the loader, the gate, the kernel and SQLite are the real ones.
import { Ledger } from '../../dist/reconciler/ledger/ledger.js';
import { Reconciler } from '../../dist/reconciler/reconciler.js';
import { sha256 } from '../../dist/schemas/digest.js';
import { problem, problemOf, StationError } from '../../dist/schemas/errors.js';
import { Station } from '../../dist/station/station.js';
import { Store } from '../../dist/station/store/store.js';

export const KEYS = { ops: 'ssh-ed25519 b3Bz', next: 'ssh-ed25519 bmV4', bot: 'ssh-ed25519 Ym90' };

export const artifactOf = (id, { version, flaw }) => JSON.stringify({ id, version, flaw });
const JUDGE = '{"judge":true}';

/** A config is `{ plugins, grants, forbid, signers, broken }`. A judge rejects the one flaw that it forbids. */
export function filesOf({ plugins, grants, forbid, signers, broken }) {
  const files = new Map([['verifiers/judge.js', JUDGE]]);
  const document = (path, kind, fields) => files.set(path, JSON.stringify({ kind, api_version: 1, ...fields }));
  const listed = signers?.map((name) => ({
    name,
    key: KEYS[name],
    ...(name === 'bot' ? { role: 'builder', plugins: ['a'] } : { role: 'operator' }),
  }));
  document('station.yaml', 'Station', { default_contract: 'c', signers: listed });
  document('contracts/c.json', 'CapabilityContract', {
    id: 'c',
    version: '1',
    target_kinds: ['tool'],
    required_verifiers: [{ id: 'judge', version: '1' }],
  });
  document('verifiers/judge.json', 'Verifier', {
    id: 'judge',
    version: '1',
    runtime: 'javascript',
    artifact: 'verifiers/judge.js',
    sha256: sha256(JUDGE),
    config: { forbid },
  });
  for (const [id, plugin] of Object.entries(plugins)) {
    const [artifact, code] = [`artifacts/${id}.js`, artifactOf(id, plugin)];
    const version = `${plugin.version}-${plugin.flaw}`;
    files.set(artifact, code);
    document(`plugins/${id}.json`, 'Plugin', {
      id,
      version,
      runtime: 'javascript',
      artifact,
      sha256: sha256(code),
      commands: [id],
      capabilities: plugin.capabilities,
      smoke: { command: id, input: null },
    });
  }
  for (const [plugin, grant] of Object.entries(grants))
    document(`grants/${plugin}.json`, 'Grant', { plugin, ...grant });
  if (broken) files.set(broken, '{');
  return files;
}

/** One linear branch, which can be rewritten. */
export class Host {
  commits = new Map();
  down = false;
  refusing = false;

  commit(config, signer, parent = this.head) {
    const oid = sha256(`${this.commits.size}`).slice(0, 40);
    const commit = {
      oid,
      parent: parent?.oid,
      subject: '',
      author: '',
      message: '',
      time: this.commits.size,
      config,
      signer,
      files: filesOf(config),
    };
    this.commits.set(oid, (this.head = commit));
    return commit;
  }

  /** Oldest first. */
  line(oid = this.head.oid) {
    const commit = this.commits.get(oid);
    return commit.parent ? [...this.line(commit.parent), commit] : [commit];
  }

  source() {
    const filesAt = (oid) => this.commits.get(oid).files;
    const entryOf = (path, text) => ({ path, kind: 'file', id: sha256(text) });
    const below = (oid, folder) =>
      [...filesAt(oid)]
        .filter(([path]) => path.startsWith(`${folder}/`))
        .map((file) => entryOf(...file))
        .sort((a, b) => (a.path < b.path ? -1 : 1));
    return {
      root: '.',
      fetch: async () => (this.down ? Promise.reject(new StationError('remote_unreachable', 'down')) : this.head.oid),
      find: async (oid, head) => this.line(head).find((commit) => commit.oid === oid),
      since: async (base, head) => {
        const index = this.line(head).findIndex(({ oid }) => oid === base);
        return index < 0 ? undefined : this.line(head).slice(index + 1);
      },
      recent: async (head, time) =>
        this.line(head)
          .filter((commit) => commit.time >= time)
          .reverse(),
      changes: async (from, to) =>
        [...new Set([...filesAt(from).keys(), ...filesAt(to).keys()])].filter(
          (path) => filesAt(from).get(path) !== filesAt(to).get(path),
        ),
      signedBy: async (oid, keys) => {
        const key = KEYS[this.commits.get(oid).signer];
        return keys.includes(key) ? { key } : { reason: 'is signed by no signer' };
      },
      tree: (oid) => ({
        root: '.',
        id: oid,
        async entry(path) {
          if (filesAt(oid).has(path)) return entryOf(path, filesAt(oid).get(path));
          return !path.includes('.') && below(oid, path).length > 0
            ? { path, kind: 'folder', id: sha256(JSON.stringify(below(oid, path))) }
            : undefined;
        },
        list: async (folder) => below(oid, folder),
        read: async ({ path }) => Buffer.from(filesAt(oid).get(path)),
      }),
    };
  }
}

export class SimulatedStation {
  store = Store.inMemory();
  /** What its status branch holds, oldest first. */
  reports = [];
  /** "DIGEST FORBID" for each time that the judge passed something here. */
  passed = new Set();
  acknowledged = new Set();
  accepted = new Set();
  /** The commits that it has ever trusted, and those that it has heeded behind a hold. */
  seen = new Set();
  withheldEver = new Set();
  judgeDown = false;
  /** Where a crash stopped it, part of the way through an accepted history. */
  replayCutAt;

  constructor(name, host) {
    Object.assign(this, { name, host });
    new Ledger(this.store).vouched.set((this.root = host.head.oid));
    this.start();
  }

  /** A new process on the same database. */
  start() {
    delete this.store.run;
    this.station = new Station(this.store, {
      runtimes: { javascript: { run: (call) => this.#run(call), unload() {} } },
      services: {},
      directories: { list: () => [] },
    });
    this.station.recover();
    this.ledger = new Ledger(this.store);
    const append = async (commits) => {
      if (this.host.down || this.host.refusing || this.dead) throw new StationError('push_refused', 'refused');
      this.reports.push(...commits.slice(commits.findIndex(({ id }) => id === this.reports.at(-1)?.id) + 1));
    };
    this.dead = false;
    this.reconciler = new Reconciler(
      this.name,
      this.station,
      this.ledger,
      this.host.source(),
      { append },
      {},
      'own key',
    );
  }

  /** From its Nth write on, nothing more that this process does reaches the database or the host. */
  crashAt(write) {
    const run = this.store.run.bind(this.store);
    this.store.run = (...statement) => {
      if (--write > 0) return run(...statement);
      this.dead = true;
      throw new Error('crashed');
    };
  }

  async #run({ artifact, entry, perform }) {
    const answer = (output) => ({ output: JSON.stringify(output), fuel: 0 });
    const failure = (message) => ({ error: problem('plugin_error', message), fuel: 0 });
    const { judge, id, flaw } = JSON.parse(Buffer.from(artifact.read()).toString());
    if (entry.kind === 'describe') return answer({ api_version: 1, commands: [{ name: id }] });
    const input = JSON.parse(entry.input);
    if (judge) {
      if (this.judgeDown) return failure('the judge is down');
      const passes = !input.plugin.version.endsWith(`-${input.config.forbid}`);
      if (passes) this.passed.add(`${input.plugin.sha256} ${input.config.forbid}`);
      return answer({ checks: [{ id: 'flaw', required: true, verdict: passes ? 'passed' : 'rejected' }] });
    }
    if (input === null) return flaw === 'smoke' ? failure('smoke') : answer(null);
    return perform({ kind: 'write', path: input, text: input }).then(answer, (error) => ({
      error: problemOf(error),
      fuel: 0,
    }));
  }
}
