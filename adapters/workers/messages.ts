// The messages between a worker and its parent thread.
import type { MessagePort } from 'node:worker_threads';
import type { Outcome } from '../fallible.js';

/** Answers have a port of their own, which a worker reads while it is blocked. `answered` counts them. */
export interface WorkerChannel {
  answers: MessagePort;
  answered: Int32Array;
}

export type ToWorker<Job> = { kind: 'job'; job: Job } | { kind: 'unload'; key: string };

export type FromWorker<Question> =
  | { kind: 'started' }
  | { kind: 'question'; number: number; question: Question }
  | { kind: 'finished'; outcome: Outcome };

export interface WorkerAnswer {
  number: number;
  outcome: Outcome;
}
