import { StationError } from './errors.js';

/** Waits for `work`, but rejects with the signal's reason as soon as it aborts. The work itself goes on. */
export function unlessAborted<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    signal.addEventListener('abort', onAbort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}

/** Waits for `work`, until the time is up or the signal aborts. The work itself goes on. */
export async function within<Value>(timeout_ms: number, signal: AbortSignal, work: Promise<Value>): Promise<Value> {
  if (!(await outlasts(unlessAborted(work, signal), timeout_ms))) return work;
  throw new StationError('timed_out', `the call took more than ${timeout_ms} ms`);
}

/** Whether `work` is still going on after `wait_ms`. */
export function outlasts(work: Promise<unknown>, wait_ms: number): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => (timer = setTimeout(resolve, Math.max(0, wait_ms), true)));
  return Promise.race([work.then(() => false), late]).finally(() => clearTimeout(timer));
}

/** A signal that aborts once `event` has settled. */
export function abortedBy(event: Promise<unknown>): AbortSignal {
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  event.then(abort, abort);
  return controller.signal;
}
