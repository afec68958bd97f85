// Blackout windows go by the clock on the wall in their time zone, so they follow its changes of summer time.
import type { BlackoutWindow, StationDocument } from '../../schemas/documents.js';
import { type Fault, shown } from './violations.js';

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

function isDate(time: string): boolean {
  const date = time.slice(0, 10);
  return new Date(date).toJSON()?.startsWith(date);
}

function faultOf(window: BlackoutWindow): [key: string, message: string, hint: string] | undefined {
  const { from, to, days, time_zone } = window;
  try {
    wallClock(new Date(), time_zone);
  } catch {
    return ['time_zone', `there is no time zone ${shown(time_zone)}`, 'use an IANA name, such as Europe/Berlin'];
  }
  if (hasDate(from) !== hasDate(to))
    return ['to', 'only one end of the window has a date', 'give both a date, or neither'];
  if (!hasDate(from)) return undefined;
  if (days) return ['days', 'a window with dates has no days', 'drop days, or the dates'];
  const wrong = [from, to].find((time) => !isDate(time));
  if (wrong)
    return [wrong === from ? 'from' : 'to', `there is no date ${wrong.slice(0, 10)}`, 'write it as YYYY-MM-DD'];
  return from < to ? undefined : ['to', 'the window ends before it starts', 'swap from and to'];
}

/** Checks what a schema cannot. A misread window would let a change through, so nothing is guessed. */
export function normaliseWindows({ blackout_windows }: StationDocument): Fault[] {
  return blackout_windows.flatMap((window, index): Fault[] => {
    for (const end of ['from', 'to'] as const) window[end] = window[end].replace('T', ' ').replace(/\b\d:/, '0$&');
    const [key, message, hint] = faultOf(window) ?? [];
    return key && message
      ? [{ code: 'value_invalid', message, hint, path: ['blackout_windows', String(index), key] }]
      : [];
  });
}
