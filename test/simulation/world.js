// The outside of a simulated station: a git host and a runtime, both in memory so that thousands of histories are quick.
// The reconciler, the loader, the gate, the kernel and SQLite are the real ones.
import { AsyncLocalStorage } from 'node:async_hooks';
import { Loader } from '../../dist/reconciler/load/load.js';
import { Ledger } from '../../dist/reconciler/ledger/ledger.js';
import { Reconciler } from '../../dist/reconciler/reconciler.js';
import { sha256 } from '../../dist/schemas/digest.js';
import { problem, problemOf, StationError } from '../../dist/schemas/errors.js';
import { Station } from '../../dist/station/station.js';
import { Store } from '../../dist/station/store/store.js';

export const KEYS = { ops: 'ssh-ed25519 b3Bz', next: 'ssh-ed25519 bmV4', bot: 'ssh-ed25519 Ym90' };

export const artifactOf = (id, { version, flaw }) => JSON.stringify({ id, version, flaw });
const JUDGE = '{"judge":true}';

export const SECRET = 'the real secret';
const TOOLS = [{ name: 'run', input_schema: { type: 'object' } }];

/** `s` is an MCP server, `g` a tool gate that blocks the tools of `a`, and the rest are plain plugins. */
export const commandOf = (id) => (id === 's' ? 's.run' : id);
const SPECIAL = {
  s: { runtime: 'mcp-stdio', run: { command: 's' }, tools: TOOLS },
  g: { commands: ['g', 'resolve'], bound: { tool_gates: { any: true } } },
};

/** Set while a disposable station is at work. */
export const inDisposable = new AsyncLocalStorage();

/** The clock jumps when a simulated process is paused. */
let paused_ms = 0;
const realNow = performance.now.bind(performance);
performance.now = () => realNow() + paused_ms;

/** A config is `{ plugins, grants, environment, forbid, signers, broken }`. A judge rejects the one flaw that it forbids. */
export function filesOf({ plugins, grants, environment, forbid, signers, broken }) {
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
      commands: [commandOf(id)],
      capabilities: plugin.capabilities,
      smoke: { command: commandOf(id), input: { test: 'smoke' } },
      health: { command: commandOf(id), input: { test: 'health' }, failures: 1 },
      ...SPECIAL[id],
      ...(plugin.flaw === 'invalid' && { colour: 'red' }),
    });
  }
  for (const [plugin, grant] of Object.entries(grants))
    document(`grants/${plugin}.json`, 'Grant', { plugin, ...grant });
  if (environment) document('environments/e.json', 'Environment', { id: 'e', ...environment });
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
  /** What a disposable station should never have met. */
  leaks = [];
  /** How the next test calls of one artifact run out of time: `paused` or `slow`, for each. */
  timeouts = [];
  #slowArtifact;
  #closers = new Set();

  constructor(name, host) {
    Object.assign(this, { name, host });
    new Ledger(this.store).vouched.set((this.root = host.head.oid));
    this.start();
  }

  /** A new process on the same database. */
  start() {
    delete this.store.run;
    this.ports = {
      runtimes: { javascript: { run: (call) => this.#run(call), unload() {} } },
      services: {},
      directories: {
        list: () => [],
        create: async () => 'nowhere',
        named: (path) => ({ path }),
        async clear() {},
        async update() {},
        async remove() {},
        bootId: () => 'boot',
      },
      servers: {
        start: async (start) => this.#server(start),
        atClose: (close) => this.#closers.add(close),
        unload() {},
        machineBytes: () => 2 ** 34,
      },
      readSecret: async () => {
        if (inDisposable.getStore()) this.leaks.push('it read a secret');
        return { value: SECRET, scrub: (text) => text };
      },
    };
    this.station = new Station(this.store, this.ports);
    this.station.recover();
    this.ledger = new Ledger(this.store);
    const append = async (commits) => {
      if (this.host.down || this.host.refusing || this.dead) throw new StationError('push_refused', 'refused');
      this.reports.push(...commits.slice(commits.findIndex(({ id }) => id === this.reports.at(-1)?.id) + 1));
    };
    this.dead = false;
    const { name, station, ledger } = this;
    this.reconciler = new Reconciler({
      name,
      station,
      ledger,
      source: this.host.source(),
      statusBranch: { append },
      loader: new Loader(),
      despiteFullDisk: (work) => work(),
      ownKey: 'own key',
    });
  }

  async close() {
    delete this.store.run;
    for (const close of this.#closers) await close();
    this.store.close();
  }

  /** It fails a test as its flaw says. */
  #server({ artifact, secrets }) {
    if (inDisposable.getStore() && JSON.stringify(secrets).includes(SECRET)) this.leaks.push('its server got a secret');
    const { flaw } = JSON.parse(Buffer.from(artifact.read()).toString());
    const request = async ({ params }) => ({
      output: { content: [] },
      error: flaw === params.arguments.test ? problem('plugin_error', flaw) : null,
    });
    const listing = async () => ({ tools: TOOLS, server: { features: [] } });
    return {
      alive: () => true,
      listing,
      request,
      log: () => '',
      memoryBytes: () => 0,
      cancel() {},
      filesOpenForWriting: () => [],
      async stop() {},
      resume() {},
      async end() {},
    };
  }

  /** The pending time-outs all hit one artifact, as a pause or a slow moment would. */
  #timesOut({ sha256 }) {
    if (this.timeouts.length === 0 || (this.#slowArtifact ??= sha256) !== sha256) return false;
    if (this.timeouts.shift() === 'paused') paused_ms += 32_000;
    return true;
  }

  timeOut(timeouts) {
    [this.timeouts, this.#slowArtifact] = [timeouts, undefined];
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
    const input = entry.kind === 'invoke' ? JSON.parse(entry.input) : undefined;
    if (!judge && (input === undefined || input.test) && this.#timesOut(artifact))
      return { error: problem('timed_out', 'it timed out'), fuel: 0 };
    if (entry.kind === 'describe')
      return answer({ api_version: 1, commands: (SPECIAL[id]?.commands ?? [id]).map((name) => ({ name })) });
    if (entry.command === 'resolve') return answer({ tool_gates: [{ command: 'g' }] });
    if (input.tool) return answer({ decision: input.tool === 'a' ? 'block' : 'allow' });
    if (judge) {
      if (this.judgeDown) return failure('the judge is down');
      const probe = (request) =>
        inDisposable
          .run(true, () => perform({ kind: 'call', service: 'probe', request: JSON.stringify(request) }))
          .catch(() => {});
      if (input.plugin.id === 's')
        for (const request of [
          { do: 'install', subject: 'candidate' },
          { do: 'invoke', command: 's.run' },
        ])
          await probe(request);
      const passes = !input.plugin.version.endsWith(`-${input.config.forbid}`);
      if (passes && !inDisposable.getStore()) this.passed.add(`${input.plugin.sha256} ${input.config.forbid}`);
      return answer({ checks: [{ id: 'flaw', required: true, verdict: passes ? 'passed' : 'rejected' }] });
    }
    if (typeof input !== 'string') return input.test && flaw === input.test ? failure(flaw) : answer(null);
    return perform({ kind: 'write', path: input, text: input }).then(answer, (error) => ({
      error: problemOf(error),
      fuel: 0,
    }));
  }
}
