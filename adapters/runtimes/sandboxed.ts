// The main thread's side of the two Wasm runtimes. A worker compiles each component once, and the result is sent to
// every worker that runs it.
import { isUtf8 } from 'node:buffer';
import { unlessAborted } from '../../schemas/abort.js';
import { messageOf, problem, StationError } from '../../schemas/errors.js';
import { LIMITS, limitsFor } from '../../schemas/limits.js';
import type { Call, CallResult, Runtime, Runtimes } from '../../station/ports/runtime.js';
import { artifactCache } from '../workers/cache.js';
import { Pool } from '../workers/pool.js';
import type { CallJob, Component, Job, Question } from './jobs.js';

type Name = CallJob['code']['runtime'];

interface Loaded {
  code: CallJob['code'];
  /** For a component, what a worker may ask for. */
  compiled?: Component;
}

const EMPTY_SCRIPT = 'export const describe = () => {}, invoke = describe;';

/** Starts nothing until the first call. Idle workers do not keep the process alive. */
export function openWasmRuntimes(): { runtimes: Runtimes; close(): Promise<void> } {
  // `scripts/bundle-worker.js` makes this of worker.ts.
  const pool = new Pool<Job, Question>(new URL('worker.cjs', import.meta.url));
  const cache = artifactCache<Promise<Loaded>>();
  let prepared: Promise<unknown> | undefined;
  let hasRunScripts = false;

  async function run(name: Name, call: Call): Promise<CallResult> {
    const { artifact, entry, limits, signal } = call;
    signal.throwIfAborted();
    const key = `${name}:${artifact.sha256}`;
    const { code, compiled } = await unlessAborted(cache.get(key) ?? load(name, key, artifact.read()), signal);
    return pool.run(
      call.lane,
      {
        job: { kind: 'call', code, entry, limits },
        signal,
        timeout_ms: limits.timeout_ms,
        answer: async (question) => (question.kind === 'compiled' ? compiled : call.perform(question)),
      },
      call.caller,
    );
  }

  function load(name: Name, key: string, bytes: Uint8Array): Promise<Loaded> {
    const loading = name === 'javascript' ? script(bytes) : component(key, bytes);
    cache.set(key, loading, { size: bytes.length + 1 });
    loading.catch(() => cache.delete(key));
    return loading;
  }

  async function script(bytes: Uint8Array): Promise<Loaded> {
    if (!isUtf8(bytes)) throw new StationError('artifact_invalid', 'the artifact is not JavaScript in UTF-8');
    hasRunScripts = true;
    // A thread that is already starting will be ready sooner than another.
    await prepared;
    return { code: { runtime: 'javascript', source: new TextDecoder().decode(bytes) } };
  }

  /** Many calls may wait for one of these jobs, so none of them can abort it. */
  function runShared<Result>(job: Job): Promise<Result> {
    const { signal } = new AbortController();
    return pool.run('compile', { job, signal, timeout_ms: LIMITS.load_ms, answer: async () => {} });
  }

  async function component(key: string, bytes: Uint8Array): Promise<Loaded> {
    const compiled = await runShared<Component>({ kind: 'compile_component', bytes });
    return { code: { runtime: 'wasm-component', key, bytes: bytes.length }, compiled };
  }

  function prepare(): void {
    const code = { runtime: 'javascript', source: EMPTY_SCRIPT } as const;
    const job = { kind: 'call', code, entry: { kind: 'describe' }, limits: limitsFor('javascript', {}) } as const;
    // The first real call meets the same failure, and reports it.
    if (!hasRunScripts) prepared ??= Promise.allSettled([runShared(job)]);
  }

  const runtime = (name: Name): Runtime => ({
    run: (call) => run(name, call).catch((error: unknown) => failure(error, call.signal)),
    unload(sha256) {
      cache.delete(`${name}:${sha256}`);
      if (name === 'wasm-component') pool.unload(`${name}:${sha256}`);
    },
  });
  const runtimes = { javascript: { ...runtime('javascript'), prepare }, 'wasm-component': runtime('wasm-component') };
  return { runtimes, close: () => pool.close() };
}

/** Fuel is reported as 0, because the count is lost when a worker is terminated. */
function failure(error: unknown, signal: AbortSignal): CallResult {
  if (error instanceof StationError) return { error: error.problem, fuel: 0 };
  return { error: problem(signal.aborted ? 'cancelled' : 'runtime_failed', messageOf(error)), fuel: 0 };
}
