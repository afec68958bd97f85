// What runs one call of an artifact.
import type { RuntimeName } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { CallLimits } from '../../schemas/limits.js';
import type { Directory } from './folders.js';

export interface Artifact {
  sha256: string;
  /** Reads and re-hashes the bytes, so a runtime calls it only when it has not loaded this digest. */
  read(): Uint8Array;
}

/** `input` and `request` are JSON text. */
export type Entry = { kind: 'describe' } | { kind: 'invoke'; command: string; input: string };

export type Effect =
  | { kind: 'read'; path: string }
  | { kind: 'write'; path: string; text: string }
  | { kind: 'remove'; path: string }
  | { kind: 'list'; prefix: string }
  | { kind: 'call'; service: string; request: string };

/** Text for `read`, JSON text for `call`, paths for `list`, otherwise null. */
export type EffectAnswer = string | string[] | null;

/**
 * Each lane has its own capacity. A verifier keeps its slot while its probe runs, so those two cannot share a lane, and
 * neither may starve live calls.
 */
export type Lane = 'live' | 'verifier' | 'probe';

export interface Call {
  artifact: Artifact;
  entry: Entry;
  limits: CallLimits;
  lane: Lane;
  /** The lane's places are shared fairly between callers. */
  caller?: string;
  /** For a process: its workspace. Without one it works in an empty directory that it cannot change. */
  directory?: Directory;
  /** Whether the plugin has any service. If not, a process's standard input is closed after the call's input. */
  has_services?: boolean;
  /** Ends the call at once, with the problem of the StationError that is its reason. */
  signal: AbortSignal;
  /** The broker. It rejects with a StationError, which the plugin sees as a failed effect. */
  perform(effect: Effect): Promise<EffectAnswer>;
}

/** `output` is JSON text as the plugin gave it, within the size limit; the kernel parses it. */
export type CallResult = { output: string; fuel: number } | { error: Problem; fuel: number };

export interface Runtime {
  /** Runs one call on a fresh instance. It never rejects: a failure is a result too. Nothing of the call runs afterwards. */
  run(call: Call): Promise<CallResult>;
  /** Frees whatever is kept for this digest. A later call loads it again. */
  unload(sha256: string): void;
  /** Starts, in the background, what the first call would have to wait for. */
  prepare?(): void;
}

export type Runtimes = Partial<Record<RuntimeName, Runtime>>;
