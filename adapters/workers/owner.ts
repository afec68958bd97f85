// The worker's side of the connection to its parent thread.
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { outcomeOf, type Outcome } from '../fallible.js';
import type { FromWorker, ToWorker, WorkerAnswer, WorkerChannel } from './messages.js';
import { whileUnstoppable } from './stop-lock.js';

const { port, answered, nextJob, loadedBelow, stopLock } = workerData as WorkerChannel;
let asked = 0;
/** The number of the latest job that has begun. */
let running = 0n;

function send(message: FromWorker<unknown>): void {
  port.postMessage(message);
}

/** Blocks this thread until the parent has answered. */
export function ask<Value>(question: unknown): Outcome<Value> {
  const number = ++asked;
  send({ kind: 'question', number, question });
  for (;;) {
    const seen = Atomics.load(answered, 0);
    const answer = receiveMessageOnPort(port)?.message as WorkerAnswer | undefined;
    // A stack overflow can abandon a question here. Its answer must never reach a later call.
    if (answer?.number === number) return answer.outcome as Outcome<Value>;
    if (!answer) Atomics.wait(answered, 0, seen);
  }
}

/** Reports that loading is done, which starts the job's timeout. */
export function startClock(): void {
  Atomics.store(loadedBelow, 0, running + 1n);
}

/** For a short call of native code. */
export function unstoppably<Result>(work: () => Result): Result {
  return whileUnstoppable(stopLock, work);
}

export function serve<Job>(run: (job: Job) => Promise<unknown>, unload: (key: string) => void): void {
  // Nobody reads this thread's output, so what libraries log would only pile up.
  console.log = console.warn = console.error = (): void => {};
  const take = async (number: bigint, job: Job): Promise<void> => {
    // The parent may have taken the job back.
    if (Atomics.compareExchange(nextJob, 0, number, number + 1n) !== number) return;
    running = number;
    send({ kind: 'finished', outcome: await outcomeOf(() => run(job)) });
  };
  let earlier = Promise.resolve();
  parentPort?.on('message', (message: ToWorker<Job>) => {
    if (message.kind === 'unload') unload(message.key);
    // In a worker this ends only the thread, after its exit handlers have run.
    else if (message.kind === 'exit') process.exit();
    else earlier = earlier.then(() => take(message.number, message.job));
  });
}
