// The messages between a worker and its parent thread.
import type { MessagePort } from 'node:worker_threads';
import type { Outcome } from '../fallible.js';

export interface WorkerChannel {
  /** For what the worker sends, and for the answers to its questions, which it reads while it is blocked. */
  port: MessagePort;
  /** Counts the answers. */
  answered: Int32Array;
  /** The number of the only job that the worker may begin. The worker adds one as it does, and the parent skips the jobs that it takes back. */
  nextJob: BigInt64Array;
  /** Every begun job with a lower number has finished loading. A message would wake the parent once more for each job. */
  loadedBelow: BigInt64Array;
  stopLock: Int32Array;
}

export type ToWorker<Job> =
  | { kind: 'job'; number: bigint; job: Job }
  | { kind: 'unload'; key: string }
  | { kind: 'exit' };

export type FromWorker<Question> =
  | { kind: 'question'; number: number; question: Question }
  | { kind: 'finished'; outcome: Outcome };

export interface WorkerAnswer {
  number: number;
  outcome: Outcome;
}
