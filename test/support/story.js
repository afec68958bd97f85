// The driver of scenario tests: commit, reconcile, expect.
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { lockHome } from '../../dist/host/owner/lock.js';
import { perform } from '../../dist/host/owner/operations/operations.js';
import { follow } from '../../dist/host/owner/follow.js';
import { homeAt } from '../../dist/host/home/home.js';
import { Owner } from '../../dist/host/owner/owner.js';
import { Repo } from './repo.js';

const endings = new WeakMap();

/** Like `t.after`, but what was started last ends first, and a failure leaves no server open to keep the process alive. */
export function atEnd(t, work) {
  if (!endings.has(t)) {
    endings.set(t, []);
    t.after(async () => {
      const failures = [];
      for (const end of endings.get(t).reverse()) {
        try {
          await end();
        } catch (error) {
          failures.push(error);
        }
      }
      if (failures.length > 0) throw failures[0];
    });
  }
  endings.get(t).push(work);
}

export function scratch(t) {
  const directory = mkdtempSync(join(tmpdir(), 'station-test-'));
  // A killed station's git may still be writing here. `rm` lists the folder again at each try, which `rmSync` does not.
  atEnd(t, () => rm(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

const quiet = () => {};
export const ASKER = { via: 'cli', name: 'test' };

export class TestStation {
  /** Every "ID VERSION: VERIFIER" that has been run. */
  verified = [];
  /** Called as each verifier starts. */
  onVerify = quiet;

  static async following(t, repo, options = {}) {
    const station = new TestStation();
    station.repo = repo;
    station.name = options.name ?? 'edge';
    station.home = homeAt(join(scratch(t), 'home'));
    await follow(
      station.home,
      { url: repo.directory, name: station.name, branch: 'main', path: '.', ...options },
      { emit: quiet, warn: quiet },
    );
    atEnd(t, () => station.stop());
    // After a failure, a call that still waits for approval would keep the process alive for an hour.
    atEnd(t, () => station.owner?.station.approvals.abandonAll());
    return station;
  }

  /** Becomes the owner of the home, if it is not yet. */
  async own() {
    return (this.owner ??= new Owner(this.home, await lockHome(this.home, quiet)));
  }

  async stop() {
    this.owner?.passes.stop();
    await this.owner?.close();
    this.owner = undefined;
  }

  async ask(operation, request = {}, signal = new AbortController().signal) {
    const emit = ({ type, plugin, version, verifier }) => {
      if (type !== 'verifying') return;
      this.verified.push(`${plugin} ${version}: ${verifier}`);
      this.onVerify();
    };
    return perform(await this.own(), operation, request, { asker: ASKER, signal, emit });
  }

  /** The pass's report, with `of(id)` for one plugin and `brief` as "ID STATE VERSION" for all. */
  async pass(operation, request) {
    const report = await this.ask(operation, { why: null, ...request });
    const brief = report.plugins.map(({ id, state, version }) => `${id} ${state} ${version}`);
    return {
      ...report,
      brief,
      of: (id) => report.plugins.find((plugin) => plugin.id === id),
      codes: report.problems.map(({ code }) => code),
    };
  }

  reconcile() {
    return this.pass('reconcile');
  }

  /** Commits what the repo holds, and reconciles. */
  land(message) {
    this.repo.commit(message);
    return this.reconcile();
  }

  call(command, input = {}, { signal, ...more } = {}) {
    return this.ask('invoke', { command, input, allocation: 'default', ...more }, signal);
  }

  /** The output, or the code of whatever refused or ended the call. */
  async answer(command, input, more) {
    const { output, error } = await this.call(command, input, more).catch((thrown) => ({ error: thrown.problem }));
    return error ? error.code : output;
  }

  /** The subjects of the status branch, oldest first. */
  statusLog() {
    return this.repo.git('log', '--reverse', '--format=%s', `status/${this.name}`).split('\n');
  }

  statusFile(path) {
    return this.repo.git('show', `status/${this.name}:${path}`);
  }
}

/** A repo whose root commit `arrange` writes, and a station that has reconciled it. */
export async function story(t, arrange = (repo) => repo.plugin('a')) {
  const repo = new Repo(join(scratch(t), 'config')).minimal();
  await arrange(repo);
  repo.commit('root');
  const station = await TestStation.following(t, repo);
  const first = await station.reconcile();
  station.verified.length = 0;
  return { repo, station, first };
}

/** Waits until `condition` gives something, and gives that. */
export async function eventually(condition, what = String(condition)) {
  for (const began = Date.now(); Date.now() < began + 30_000;) {
    const found = await condition();
    if (found) return found;
    // Asking less often as the wait goes on leaves the processor to the work that is waited for.
    await new Promise((resolve) => setTimeout(resolve, Math.min(10 + (Date.now() - began) / 4, 100)));
  }
  throw new Error(`it never came true: ${what}`);
}
