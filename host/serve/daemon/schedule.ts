import { createTask, validate, type ScheduledTask } from 'node-cron';
import { StationError } from '../../../schemas/errors.js';

const ignore = (): void => {};

/** A task that has yet to be started. It keeps to UTC, where no clock change leaves a gap between polls. */
export function scheduled(expression: string, work: () => Promise<void>): ScheduledTask {
  const wrong = (why: string): StationError =>
    new StationError('usage', `the schedule '${expression}' ${why}`, { hint: "'*/5 * * * *' is every five minutes" });
  if (!validate(expression)) throw wrong('is no cron expression');
  const task = createTask(expression, work, {
    timezone: 'UTC',
    // Its own messages are not JSON.
    logger: { info: ignore, warn: ignore, error: ignore, debug: ignore },
  });
  // It skips a time for which the process was too busy, and the next may be far off.
  task.on('execution:missed', work);
  try {
    task.getNextRuns(1);
  } catch {
    throw wrong('never comes');
  }
  return task;
}
