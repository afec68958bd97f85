import { problemOf, StationError } from '../schemas/errors.js';
import { LIMITS } from '../schemas/limits.js';

/** Starts to watch for pauses of this process. The function that it returns stops, and says whether there was one. */
function watchForPause(): () => boolean {
  let lastTick = performance.now();
  let paused = false;
  const tick = (): void => {
    paused ||= performance.now() - lastTick > LIMITS.pause_ms;
    lastTick = performance.now();
  };
  const timer = setInterval(tick, LIMITS.pause_ms / 10).unref();
  return () => {
    clearInterval(timer);
    tick();
    return paused;
  };
}

/**
 * R9. A time-out counts against a plugin only if the station ran throughout, and it repeats. So `attempt` is made again
 * until it ends in another way, or has timed out twice without a pause. It reports a time-out by throwing it, or in
 * the result that `errorOf` reads.
 */
export async function confirmingTimeouts<Result>(
  attempt: () => Promise<Result>,
  errorOf: (result: Result) => { code: string } | null = () => null,
): Promise<Result> {
  for (let attempts = 0, timeouts = 0; attempts < LIMITS.timeout_attempts; attempts++) {
    const wasPaused = watchForPause();
    const ended = attempt();
    const error = await ended.then(errorOf, problemOf);
    const paused = wasPaused();
    if (error?.code !== 'timed_out' || (!paused && ++timeouts === 2)) return ended;
  }
  throw new StationError('station_paused', 'the station was paused or overloaded each time that the call timed out');
}
