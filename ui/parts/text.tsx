// Small values: states, times, ids and numbers.
import type { JSX } from 'preact';
import { useRole, useTick } from '../live.js';
import { href } from '../route.js';

const TONES = {
  good: [
    'ready',
    'succeeded',
    'passed',
    'applied',
    'approved',
    'already approved',
    'allow',
    'done',
    'added',
    'stronger',
  ],
  warn: ['partial', 'waiting', 'wait', 'degraded', 'blocked', 'block', 'suspended', 'fenced', 'gains', 'weaker'],
  bad: ['stalled', 'rejected', 'revoked', 'failed', 'interrupted', 'denied', 'error', 'refused', 'removed'],
  info: ['running', 'modified', 'loses'],
};

export const toneOf = (state: string): string =>
  Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] ?? 'neutral';

export function Badge({ state, tone = toneOf(state) }: { state: string; tone?: string }): JSX.Element {
  return <span class={`badge ${tone}`}>{state}</span>;
}

export const amount = (number: number): string => number.toLocaleString('en');

export const counted = (number: number, noun: string): string => `${amount(number)} ${noun}${number === 1 ? '' : 's'}`;

/** A commit id or a digest. */
export function Short({ id }: { id: string }): JSX.Element {
  return <code title={id}>{id.slice(0, 12)}</code>;
}

/** A sentence in which backticks enclose what is to be typed. */
export function Prose({ text }: { text: string }): JSX.Element {
  const parts = text.split(/(`[^`]+`)/);
  return <>{parts.map((part, index) => (index % 2 === 1 ? <code>{part.slice(1, -1)}</code> : part))}</>;
}

export function PluginLink({ id }: { id: string }): JSX.Element {
  return useRole('view') ? <a href={href(`plugins/${id}`)}>{id}</a> : <>{id}</>;
}

/** The station's own calls have names that could pass for a person's. */
const OWN_CALLERS = new Map([
  ['gate', 'a smoke test'],
  ['health', 'a health probe'],
]);

export function Caller({ caller, environment }: { caller: string; environment?: string }): JSX.Element {
  const own = OWN_CALLERS.get(caller);
  return (
    <>
      {caller}
      <span class="muted">{own ? ` (${own})` : environment && ` in ${environment}`}</span>
    </>
  );
}

export const exactTime = (time: string): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

const UNITS = { day: 86_400_000, hour: 3_600_000, minute: 60_000 };

export function Ago({ time }: { time: string }): JSX.Element {
  useTick(30_000);
  const age_ms = Date.now() - Date.parse(time);
  const [unit, length] = Object.entries(UNITS).find(([, ms]) => Math.abs(age_ms) >= ms) ?? [];
  const text =
    unit && length ? new Intl.RelativeTimeFormat('en').format(-Math.trunc(age_ms / length), unit as 'day') : 'just now';
  return (
    <time dateTime={time} title={exactTime(time)}>
      {text}
    </time>
  );
}

export function duration(ms: number): string {
  if (ms < 1000) return `${ms} ms`;
  return ms < 120_000 ? `${Number((ms / 1000).toFixed(1))} s` : `${Math.round(ms / 60_000)} min`;
}

export const took = ({ started_at, ended_at }: { started_at: string; ended_at: string | null }): string | null =>
  ended_at && duration(Date.parse(ended_at) - Date.parse(started_at));

export function size(bytes: number): string {
  const [unit, step] = Object.entries({ GiB: 2 ** 30, MiB: 2 ** 20, KiB: 2 ** 10 }).find(
    ([, least]) => bytes >= least,
  ) ?? ['B', 1];
  return `${Number((bytes / step).toFixed(1))} ${unit}`;
}
