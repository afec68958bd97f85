// Checks what a schema cannot about a blackout window. A misread window would let a change through, so nothing is guessed.
import type { BlackoutWindow, StationDocument } from '../../schemas/documents.js';
import { hasDate, wallClock } from './blackout.js';
import { shown, type Fault } from './violations.js';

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

export function normaliseWindows({ blackout_windows }: StationDocument): Fault[] {
  return blackout_windows.flatMap((window, index): Fault[] => {
    for (const end of ['from', 'to'] as const) window[end] = window[end].replace('T', ' ').replace(/\b\d:/, '0$&');
    const [key, message, hint] = faultOf(window) ?? [];
    return key && message
      ? [{ code: 'value_invalid', message, hint, path: ['blackout_windows', String(index), key] }]
      : [];
  });
}
