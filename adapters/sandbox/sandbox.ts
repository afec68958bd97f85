// The native sandbox: each program is started by a launcher that first confines itself.
import { messageOf, problemOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Directories } from '../../station/ports/folders.js';
import type { Confined, Confinement, Sandbox } from '../../station/ports/sandbox.js';
import { killAndWait } from '../confined.js';
import { certificatesForProcess } from '../certificates.js';
import type { Launch } from './launch.js';
import { checkStart } from './refusals.js';
import { suppliedFiles } from './supplied-files.js';
import { ARCHITECTURE } from './syscalls.js';

const SYSTEMS: Partial<Record<string, string>> = { darwin: 'macOS', win32: 'Windows' };

async function loadLaunch(): Promise<typeof Launch> {
  const { platform, arch } = process;
  try {
    if (platform !== 'linux') throw new Error(`that needs Linux, and this is ${SYSTEMS[platform] ?? platform}`);
    if (!ARCHITECTURE) throw new Error(`that needs x86-64 or arm64, and this is ${arch}`);
    const { Launch, landlockAbi } = await import('./launch.js').catch((error: unknown) => {
      throw new Error(`koffi could not be loaded: ${messageOf(error)}`);
    });
    landlockAbi();
    return Launch;
  } catch (error) {
    throw new StationError('sandbox_unavailable', `no process can be confined: ${messageOf(error)}`);
  }
}

/** Each process gets one of `directories` as its home. With `prestart`, spare launchers are started in advance, once the first one has been used. */
export function openSandbox(
  directories: Directories,
  { prestart }: { prestart: boolean },
): Sandbox & { close(): Promise<void> } {
  const spares: Launch[] = [];
  const running = new Set<Promise<Confined>>();
  const removals = new Set<Promise<unknown>>();
  let loading: Promise<typeof Launch> | undefined;
  let refill: NodeJS.Timeout | undefined;
  let proven = false;
  let closed = false;

  /** Starts spares after a delay, so that they do not slow the program that has just started. */
  function refillSoon(Launcher: typeof Launch): void {
    if (!prestart || closed) return;
    refill ??= setTimeout(() => {
      refill = undefined;
      try {
        while (spares.length < LIMITS.spare_launchers) spares.push(new Launcher());
      } catch {
        // The next spawn will find no spare, hit the same error and report it.
      }
    }, LIMITS.spare_delay_ms).unref();
  }

  /** No call waits for this. A home that cannot be removed now is an orphan, which the next owner removes. */
  function removeHome(home: string): void {
    const removal: Promise<unknown> = directories
      .remove(home)
      .catch(() => {})
      .then(() => removals.delete(removal));
    removals.add(removal);
  }

  function launch(
    Launcher: typeof Launch,
    confinement: Confinement & { authority?: string },
    home: string,
  ): ReturnType<Launch['run']> {
    if (closed) throw new StationError('sandbox_unavailable', 'the station is stopping');
    const certificates = confinement.network && certificatesForProcess(confinement.authority);
    const env = { HOME: home, TMPDIR: home, ...certificates?.env, ...confinement.env };
    while (spares[0]?.alive === false) void spares.shift()?.discard();
    return (spares.shift() ?? new Launcher()).run(
      { ...confinement, env },
      home,
      new Map([...suppliedFiles(home), ...(certificates?.files ?? [])]),
    );
  }

  async function start(confinement: Confinement): Promise<Confined> {
    const Launcher = await (loading ??= loadLaunch());
    checkStart(confinement);
    const { network, origins } = confinement;
    const answered = network && origins && (await (await import('./origins.js')).withOrigins(network, origins));
    const home = await directories.create([]);
    try {
      const confined = { ...(await launch(Launcher, { ...confinement, ...answered }, home)), home };
      void confined.ended.then(() => removeHome(home));
      proven = true;
      refillSoon(Launcher);
      return confined;
    } catch (error) {
      removeHome(home);
      throw error;
    }
  }

  function spawn(confinement: Confinement): Promise<Confined> {
    const starting = start(confinement).catch((error: unknown) => {
      throw error instanceof StationError ? error : new StationError('sandbox_unavailable', messageOf(error));
    });
    const forget = (): boolean => running.delete(starting);
    running.add(starting);
    starting.then(({ ended }) => ended).then(forget, forget);
    return starting;
  }

  return {
    spawn,
    // Only a real start shows that every step works: a container's own filter may refuse any of them.
    async unavailable() {
      if (proven) return undefined;
      const limits = { memory_mib: 64, forks: 0 };
      const path = await directories.create([]);
      return spawn({ argv: ['/bin/sh', '-c', ''], env: {}, cwd: { path, writable: false }, read: [], limits })
        .then(({ ended }) => ended)
        .then(() => undefined, problemOf)
        .finally(() => directories.remove(path));
    },
    async close() {
      closed = true;
      clearTimeout(refill);
      const ends = [...running].map((starting) => starting.then(killAndWait));
      await Promise.allSettled([...ends, ...spares.splice(0).map((spare) => spare.discard())]);
      await Promise.all(removals);
    },
  };
}
