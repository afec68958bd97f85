// What passes between a worker and the thread that owns it.
import type { MessagePort } from 'node:worker_threads';
import { problemOf, type Problem } from '../../schemas/errors.js';

export type Outcome<Value = unknown> = { value: Value } | { problem: Problem };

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

/** An error loses its class between threads, so it travels as a problem. */
export async function outcomeOf(work: () => Promise<unknown>): Promise<Outcome> {
  try {
    return { value: await work() };
  } catch (error) {
    return { problem: problemOf(error) };
  }
}
