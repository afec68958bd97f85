// Times and spans of time on the command line.
import { StationError } from '../../schemas/errors.js';

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** A time without a zone is UTC, as in reports, so that the result does not depend on the machine's time zone. */
function absoluteTime(text: string): Date | undefined {
  const [, day, clock = '00:00', zone = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/.exec(text) ?? [];
  const time = new Date(`${day}T${clock}${zone}`);
  return day && !Number.isNaN(time.getTime()) && new Date(day).toISOString().startsWith(day) ? time : undefined;
}

/** A span such as `2h` counts from now, in `direction`. */
export function timeOf(option: string, text: string, direction: 'back' | 'ahead'): Date {
  const [, amount, unit = ''] = /^(\d{1,4})([smhdw])$/.exec(text) ?? [];
  const span_ms = Number(amount) * (UNIT_MS[unit] ?? NaN) * (direction === 'back' ? -1 : 1);
  const time = amount ? new Date(Date.now() + span_ms) : absoluteTime(text);
  if (time) return time;
  throw new StationError(
    'usage',
    `${option} needs a time such as 2026-03-01T14:30:00Z, or a span such as 90m, 12h or 30d, not ${text}`,
  );
}
