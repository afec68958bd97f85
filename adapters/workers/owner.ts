// The worker's side of the connection to its parent thread.
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { outcomeOf, type Outcome } from '../fallible.js';
import type { FromWorker, ToWorker, WorkerAnswer, WorkerChannel } from './messages.js';

const { answers, answered } = workerData as WorkerChannel;
let asked = 0;

function send(message: FromWorker<unknown>): void {
  parentPort?.postMessage(message);
}

/** Blocks this thread until the parent has answered. */
export function ask<Value>(question: unknown): Outcome<Value> {
  const number = ++asked;
  send({ kind: 'question', number, question });
  for (;;) {
    const seen = Atomics.load(answered, 0);
    const answer = receiveMessageOnPort(answers)?.message as WorkerAnswer | undefined;
    // A stack overflow can abandon a question here. Its answer must never reach a later call.
    if (answer?.number === number) return answer.outcome as Outcome<Value>;
    if (!answer) Atomics.wait(answered, 0, seen);
  }
}

/** Reports that loading is done, which starts the job's timeout. */
export function startClock(): void {
  send({ kind: 'started' });
}

export function serve<Job>(run: (job: Job) => Promise<unknown>, unload: (key: string) => void): void {
  // Nobody reads this thread's output, so what libraries log would only pile up.
  console.log = console.warn = console.error = (): void => {};
  parentPort?.on('message', (message: ToWorker<Job>) => {
    if (message.kind === 'unload') unload(message.key);
    else void outcomeOf(() => run(message.job)).then((outcome) => send({ kind: 'finished', outcome }));
  });
}
