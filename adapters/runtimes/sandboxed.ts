// The main thread's side of the two Wasm runtimes. A worker compiles each artifact once, and the result is sent to
// every worker that runs it.
import { isUtf8 } from 'node:buffer';
import { unlessAborted } from '../../schemas/abort.js';
import { messageOf, problem, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Call, CallResult, Runtime, Runtimes } from '../../station/ports.js';
import { artifactCache } from '../workers/cache.js';
import { Pool } from '../workers/pool.js';
import { compileEngine } from './javascript/metered-engine.js';
import type { Compiled, Job, Question } from './jobs.js';
import type { MeteredModule } from './meter/rewrite.js';

type Name = Compiled['runtime'];

/** Starts nothing until the first call. Idle workers do not keep the process alive. */
export function openWasmRuntimes(): { runtimes: Runtimes; close(): Promise<void> } {
  const pool = new Pool<Job, Question>(new URL('worker.js', import.meta.url));
  const cache = artifactCache<{ compiled: Promise<Compiled>; bytes: number }>();
  let engine: Promise<MeteredModule> | undefined;

  async function run(name: Name, call: Call): Promise<CallResult> {
    const { artifact, entry, limits, signal } = call;
    signal.throwIfAborted();
    const key = `${name}:${artifact.sha256}`;
    const loading = cache.get(key) ?? load(name, key, artifact.read());
    const compiled = await unlessAborted(loading.compiled, signal);
    return pool.run(
      call.lane,
      {
        job: { kind: 'call', key, bytes: loading.bytes, entry, limits },
        signal,
        timeout_ms: limits.timeout_ms,
        answer: async (question) => (question.kind === 'compiled' ? compiled : call.perform(question)),
      },
      call.caller,
    );
  }

  function load(name: Name, key: string, bytes: Uint8Array): { compiled: Promise<Compiled>; bytes: number } {
    const compiled = name === 'javascript' ? script(bytes) : component(bytes);
    const loading = { compiled, bytes: bytes.length };
    cache.set(key, loading, { size: bytes.length + 1 });
    compiled.catch(() => cache.delete(key));
    return loading;
  }

  async function script(bytes: Uint8Array): Promise<Compiled> {
    if (!isUtf8(bytes)) throw new StationError('artifact_invalid', 'the artifact is not JavaScript in UTF-8');
    engine ??= compileEngine().catch((error: unknown) => {
      engine = undefined;
      throw error;
    });
    return { runtime: 'javascript', engine: await engine, source: new TextDecoder().decode(bytes) };
  }

  /** Many calls may wait for one compilation, so none of them can abort it. */
  function component(bytes: Uint8Array): Promise<Compiled> {
    const job = { kind: 'compile_component', bytes } as const;
    const { signal } = new AbortController();
    return pool.run('compile', { job, signal, timeout_ms: LIMITS.load_ms, answer: async () => null });
  }

  const runtime = (name: Name): Runtime => ({
    run: (call) => run(name, call).catch((error: unknown) => failure(error, call.signal)),
    unload(sha256) {
      cache.delete(`${name}:${sha256}`);
      pool.unload(`${name}:${sha256}`);
    },
  });
  const runtimes = { javascript: runtime('javascript'), 'wasm-component': runtime('wasm-component') };
  return { runtimes, close: () => pool.close() };
}

/** Fuel is reported as 0, because the count is lost when a worker is terminated. */
function failure(error: unknown, signal: AbortSignal): CallResult {
  if (error instanceof StationError) return { error: error.problem, fuel: 0 };
  return { error: problem(signal.aborted ? 'cancelled' : 'runtime_failed', messageOf(error)), fuel: 0 };
}
