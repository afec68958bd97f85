import type { RunEvent } from '../../schemas/run.js';

export type ToldEvent = RunEvent & { run: string };

/** Parts a run's events from any other progress, such as waiting for the home. */
export function hearing(
  onEvent: (event: ToldEvent) => void,
  otherwise: (message: string) => void,
): (message: string) => void {
  return (message) => (message.startsWith('{') ? onEvent(JSON.parse(message) as ToldEvent) : otherwise(message));
}
