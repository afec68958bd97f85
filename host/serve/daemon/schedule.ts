import { createTask, validate, type ScheduledTask } from 'node-cron';
import { StationError } from '../../../schemas/errors.js';

const ignore = (): void => {};

/** Returns a task that is not yet started. It uses UTC, so daylight saving leaves no gap between polls. */
export function scheduled(expression: string, work: () => Promise<void>): ScheduledTask {
  const wrong = (why: string): StationError =>
    new StationError('usage', `the schedule '${expression}' ${why}`, { hint: "'*/5 * * * *' is every five minutes" });
  if (!validate(expression)) throw wrong('is no cron expression');
  const task = createTask(expression, work, {
    timezone: 'UTC',
    // node-cron's messages are not JSON, and would corrupt the log.
    logger: { info: ignore, warn: ignore, error: ignore, debug: ignore },
  });
  // node-cron skips a tick if the process was busy, and the next tick may be far off.
  task.on('execution:missed', work);
  try {
    task.getNextRuns(1);
  } catch {
    throw wrong('matches no date');
  }
  return task;
}
