// The jobs that the Wasm runtimes send to workers, and the requests that workers send back.
import type { CallLimits } from '../../schemas/limits.js';
import type { Effect, Entry } from '../../station/ports/runtime.js';
import type { MeteredModule } from './meter/rewrite.js';

export interface Script {
  runtime: 'javascript';
  source: string;
}

/** A component in a form that passes between threads without being compiled again. */
export interface Component {
  /** The body of a function that returns jco's `instantiate`. */
  glue: string;
  modules: Map<string, MeteredModule>;
}

/** A component's key in the worker's cache, and its size there. A worker that lacks it asks for it. */
export interface ComponentKey {
  runtime: 'wasm-component';
  key: string;
  bytes: number;
}

export interface CallJob {
  kind: 'call';
  /** A script comes with each job, since copying it costs little beside parsing it, which each call does anyway. */
  code: Script | ComponentKey;
  entry: Entry;
  limits: CallLimits;
}

export interface CompileJob {
  kind: 'compile_component';
  bytes: Uint8Array;
}

export type Job = CallJob | CompileJob;

/** `compiled` asks for the job's component. */
export type Question = Effect | { kind: 'compiled' };
