// The jobs that the Wasm runtimes send to workers, and the requests that workers send back.
import type { CallLimits } from '../../schemas/limits.js';
import type { Effect, Entry } from '../../station/ports.js';
import type { MeteredModule } from './meter/rewrite.js';

export interface Script {
  runtime: 'javascript';
  engine: MeteredModule;
  source: string;
}

export interface Component {
  runtime: 'wasm-component';
  /** The body of a function that returns jco's `instantiate`. */
  glue: string;
  modules: Map<string, MeteredModule>;
}

/** An artifact in a form that passes between threads without being compiled again. */
export type Compiled = Script | Component;

export interface CallJob {
  kind: 'call';
  /** The artifact's key in the worker's cache. `bytes` is its size there. */
  key: string;
  bytes: number;
  entry: Entry;
  limits: CallLimits;
}

export interface CompileJob {
  kind: 'compile_component';
  bytes: Uint8Array;
}

export type Job = CallJob | CompileJob;

export type Question = Effect | { kind: 'compiled' };
