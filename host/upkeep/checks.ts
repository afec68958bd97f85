// What `station doctor` looks at. No check changes the home.
import { createPrivateKey } from 'node:crypto';
import { accessSync, constants, readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { freeBytes } from '../../adapters/files.js';
import { LEAST_GIT_MINOR, runGit } from '../../adapters/git/program.js';
import { publicKeyText } from '../../adapters/git/ssh-signature.js';
import { openWasmRuntimes } from '../../adapters/runtimes/sandboxed.js';
import { workDirectories } from '../../adapters/directories/work.js';
import { openSandbox } from '../../adapters/sandbox/sandbox.js';
import { Ledger } from '../../reconciler/ledger/ledger.js';
import { short } from '../../schemas/digest.js';
import type { RuntimeName } from '../../schemas/documents.js';
import { type Problem, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, count } from '../../schemas/text.js';
import { readEnvironments } from '../../station/environment/stored.js';
import { inUse, unmetNeeds } from '../../station/needs.js';
import { describeArtifact } from '../../station/registry/describe.js';
import { Registry } from '../../station/registry/registry.js';
import { Artifacts } from '../../station/store/artifacts.js';
import { MIGRATIONS } from '../../station/store/format.js';
import { missingKey } from '../builder/service.js';
import { type Home, readHome, readUnmigrated, requireDatabase } from '../home/home.js';
import { sourceOf } from '../home/remote.js';
import { contextOf } from '../owner/context.js';
import { OwnerConnection } from '../owner/control/connection.js';
import type { ResultOf } from '../owner/operations/operations.js';
import { withPorts } from '../ports.js';
import { withTempFolder } from '../temp-folder.js';

export interface DoctorCheck {
  name: string;
  /** The earlier checks that must pass, or this one is skipped. */
  needs?: string[];
  /** What to do if it fails, unless it throws a StationError, which has a hint of its own. */
  hint: string;
  /** Returns what it found, or throws what is wrong. */
  run: (home: Home) => string | Promise<string>;
}

const PACKAGE = new URL('../../../', import.meta.url);

const SANDBOX_HINT =
  'run the station on Linux 5.19 or later, with Landlock on and seccomp allowed; the other runtimes work here';

function runtime(name: RuntimeName, sample: string): DoctorCheck {
  return {
    name,
    hint: 'install Stationmaster again',
    async run() {
      const bytes = readFileSync(new URL(`examples/station-config/artifacts/${sample}`, PACKAGE));
      const wasm = openWasmRuntimes();
      await describeArtifact(wasm.runtimes, { runtime: name, bytes }).finally(() => wasm.close());
      return 'runs a sample plugin';
    },
  };
}

async function unmetNeedsOf(owner: OwnerConnection): Promise<Problem[]> {
  const answer = owner.ask('unmet_needs', {}, contextOf({ via: 'cli', name: '' }));
  return (await answer.finally(() => owner.close())) as ResultOf<'unmet_needs'>;
}

function unmetNeedsHere(home: Home): Promise<Problem[]> {
  return withPorts(({ services, readSecret }) =>
    unmetNeeds(readHome(home, inUse), { services: { ...services, builder: { unavailable: missingKey } }, readSecret }),
  );
}

export const CHECKS: DoctorCheck[] = [
  {
    name: 'node',
    hint: 'install a newer Node.js',
    run() {
      const { engines } = createRequire(PACKAGE)('./package.json') as { engines: { node: string } };
      const [least, { node }] = [engines.node.replace('>=', ''), process.versions];
      if (node.localeCompare(least, 'en', { numeric: true }) < 0)
        throw new Error(`Node.js ${node} is older than ${least}`);
      return node;
    },
  },
  {
    name: 'home',
    hint: "run the command as the home's user",
    run(home) {
      requireDatabase(home);
      for (const path of [home.directory, home.database]) accessSync(path, constants.R_OK | constants.W_OK);
      return home.directory;
    },
  },
  {
    name: 'permissions',
    needs: ['home'],
    hint: 'run `chmod -R go-rwx` on the home',
    run({ directory, database, key, control }) {
      const open = [directory, database, key, control].filter(
        (path) => (statSync(path, { throwIfNoEntry: false })?.mode ?? 0) & 0o077,
      );
      if (open.length > 0) throw new Error(`other users have access to ${open.join(', ')}`);
      return 'private to its user';
    },
  },
  {
    name: 'disk',
    needs: ['home'],
    hint: 'free some space; `station gc` may help',
    run(home) {
      const free = `${Math.floor(freeBytes(home.directory) / 2 ** 20)} MiB free`;
      if (freeBytes(home.directory) < LIMITS.free_disk_bytes) throw new Error(`the home's disk has only ${free}`);
      return free;
    },
  },
  {
    name: 'database',
    needs: ['home'],
    hint: 'restore a backup into a new home with `station backup --restore`',
    run(home) {
      const [damage, format] = readUnmigrated(home, (store) => [store.damage(), store.format()] as const);
      if (damage) throw new Error(`the database is damaged: ${damage}`);
      if (format < MIGRATIONS.length)
        throw new StationError('check_failed', `the database is sound, but still has format ${format}`, {
          hint: `take a backup: any other command migrates it to format ${MIGRATIONS.length}, which earlier versions cannot open`,
        });
      return `sound, format ${format}`;
    },
  },
  {
    name: 'artifacts',
    needs: ['database'],
    hint: 'run `station reconcile` to fetch what serves again, and `station gc` to drop what nothing needs',
    run: (home) =>
      readHome(home, (store) => {
        const serving = [...new Registry(store).snapshot().values()].map(({ manifest }) => manifest.sha256);
        const digests = [...new Set([...serving, ...store.values<string>('SELECT sha256 FROM artifacts')])];
        const damaged = digests.filter((digest) => !new Artifacts(store).isIntact(digest));
        if (damaged.length > 0)
          throw new Error(`the stored bytes of ${damaged.map(short).join(', ')} are damaged or gone`);
        return `${count(digests.length, 'artifact')} intact`;
      }),
  },
  {
    name: 'key',
    needs: ['home'],
    hint: 'restore a backup, or remove station.key and run `station follow` again with --adopt',
    run: (home) => publicKeyText(createPrivateKey(readFileSync(home.key))),
  },
  {
    name: 'owner',
    needs: ['home'],
    hint: 'restart `station serve`',
    async run(home) {
      const owner = await OwnerConnection.open(home);
      owner?.close();
      if (!owner) return 'no daemon answers, so commits land only at `station reconcile`';
      return `${owner.daemon ? 'station serve' : 'a command'}, process ${owner.pid}`;
    },
  },
  {
    name: 'secrets',
    needs: ['database', 'owner'],
    hint: 'restart `station serve`',
    async run(home) {
      // The owner makes the calls, and has variables of its own.
      const owner = await OwnerConnection.open(home);
      const where = owner ? `for process ${owner.pid}` : 'in this shell';
      const found = await (owner ? unmetNeedsOf(owner) : unmetNeedsHere(home));
      const message = clip(`${where}: ${found.map((one) => one.message).join('; ')}`, LIMITS.error_chars);
      if (found[0]) throw StationError.from({ ...found[0], message });
      return `nothing that serves lacks a secret or a program ${where}`;
    },
  },
  {
    name: 'git',
    hint: `install git 2.${LEAST_GIT_MINOR} or later`,
    async run() {
      const version = (await runGit(['version'], {})).stdout.trim();
      const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
      if (major === 2 ? minor < LEAST_GIT_MINOR : major < 2) throw new Error(`${version} is too old`);
      return version;
    },
  },
  {
    name: 'remote',
    needs: ['database'],
    hint: 'check the network, the address and the token',
    async run(home) {
      const following = readHome(home, (_store, bound) => bound);
      // Only the home's owner may write to its git mirror.
      const head = await withTempFolder('doctor', (cache) => sourceOf({ ...home, cache }, following).fetch());
      return `${following.url} has ${following.branch} at ${short(head)}`;
    },
  },
  {
    name: 'status',
    needs: ['database'],
    hint: 'run `station reconcile` to push again',
    run: (home) =>
      readHome(home, (store) => {
        const { pushProblem, log } = new Ledger(store);
        const found = pushProblem.get();
        if (found) throw StationError.from(found);
        if (log.unsentCount() > 0)
          throw new StationError('status_unsent', `${count(log.unsentCount(), 'status commit')} not yet pushed`);
        return 'nothing is unsent';
      }),
  },
  {
    name: 'identity',
    needs: ['database'],
    hint: 'check identity.issuer in station.yaml',
    async run(home) {
      const identity = readHome(
        home,
        (store) => [...readEnvironments(store).values()].find((one) => one.identity)?.identity,
      );
      if (!identity) return 'no environment has an identity provider';
      const { IdentityProvider } = await import('../../adapters/oauth/identity-provider.js');
      await new IdentityProvider(identity).check();
      return identity.issuer;
    },
  },
  runtime('javascript', 'notes.js'),
  runtime('wasm-component', 'workspace-report.wasm'),
  {
    name: 'native-process',
    hint: SANDBOX_HINT,
    async run() {
      const found = await withTempFolder('doctor', (folder) => {
        const sandbox = openSandbox(workDirectories(folder), { prestart: false });
        return sandbox.unavailable().finally(() => sandbox.close());
      });
      if (found) throw StationError.from({ ...found, hint: SANDBOX_HINT });
      return 'confines a sample process';
    },
  },
];
