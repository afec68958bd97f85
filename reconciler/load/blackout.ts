// Blackout windows go by the clock on the wall in their time zone, so they follow its changes of summer time.
import type { BlackoutWindow } from '../../schemas/documents.js';

const DAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'] as const;

/** `YYYY-MM-DD HH:MM`. It throws a RangeError if there is no such zone. */
export function wallClock(now: Date, timeZone: string): string {
  const digits = { month: '2-digit', day: '2-digit', hour: '2-digit', minute: '2-digit' } as const;
  const parts = new Intl.DateTimeFormat('en-US', {
    timeZone,
    hourCycle: 'h23',
    year: 'numeric',
    ...digits,
  }).formatToParts(now);
  const { year, month, day, hour, minute } = Object.fromEntries(parts.map(({ type, value }) => [type, value]));
  return `${year}-${month}-${day} ${hour}:${minute}`;
}

export function hasDate(time: string): boolean {
  return time.includes('-');
}

export function isOpen({ from, to, days, time_zone }: BlackoutWindow, now: Date): boolean {
  const clock = wallClock(now, time_zone);
  if (hasDate(from)) return from <= clock && clock < to;
  const time = clock.slice(11);
  const today = new Date(clock.slice(0, 10)).getUTCDay();
  const startsOn = (day: number): boolean => days?.some((name) => name === DAYS[day]) ?? true;
  if (from < to) return startsOn(today) && from <= time && time < to;
  return (startsOn(today) && from <= time) || (startsOn((today + 6) % 7) && time < to);
}
