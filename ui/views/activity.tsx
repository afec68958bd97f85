// Calls and failures over time.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Activity, Span } from '../../host/serve/ui/queries/calls.js';
import { useLive, useQuery, useTick } from '../live.js';
import { Card } from '../parts/layout.js';
import { Loaded } from '../parts/states.js';
import { amount, counted, exactTime } from '../parts/text.js';
import { href } from '../route.js';

const SPANS: Record<Span, { label: string; start: string }> = {
  hour: { label: 'Hour', start: '60 minutes ago' },
  day: { label: 'Day', start: '24 hours ago' },
  month: { label: 'Month', start: '30 days ago' },
};

function Chart({ span, intervals }: Activity): JSX.Element {
  const sum = (key: 'calls' | 'failed' | 'blocked'): number => intervals.reduce((total, one) => total + one[key], 0);
  const most = Math.max(1, ...intervals.map(({ calls }) => calls));
  // One failure among thousands of calls must still show.
  const heightOf = (count: number): number => count && Math.max(3, (100 * count) / most);
  const bar = (index: number, kind: string, height: number): JSX.Element => (
    <rect class={kind} x={index + 0.14} width={0.72} y={100 - height} height={height} />
  );
  const summary = `${counted(sum('calls'), 'call')} since ${SPANS[span].start}: ${amount(sum('failed'))} failed, ${amount(sum('blocked'))} blocked`;
  const since = intervals[0]?.since;
  return (
    <div class="chart">
      <div class="totals">
        {(['calls', 'failed', 'blocked'] as const).map((kind) => (
          <a class={kind} href={href('calls', { since, state: kind === 'calls' ? undefined : kind })}>
            <strong>{amount(sum(kind))}</strong> <span>{kind === 'calls' && sum(kind) === 1 ? 'call' : kind}</span>
          </a>
        ))}
      </div>
      <span class="muted small">{sum('calls') > 0 ? `Peak: ${counted(most, 'call')}` : 'No calls in this time'}</span>
      <svg viewBox={`0 0 ${intervals.length} 100`} preserveAspectRatio="none" role="img" aria-label={summary}>
        {intervals.map(({ since: from, until, calls, failed, blocked }, index) => (
          <g onClick={() => location.assign(href('calls', { since: from, until }))}>
            <title>{`${exactTime(from)}: ${counted(calls, 'call')}, ${failed} failed, ${blocked} blocked`}</title>
            {bar(index, 'slot', 100)}
            {bar(index, 'calls', heightOf(calls))}
            {bar(index, 'blocked', blocked && heightOf(failed) + heightOf(blocked))}
            {bar(index, 'failed', heightOf(failed))}
          </g>
        ))}
      </svg>
      <div class="axis muted small">
        <span>{SPANS[span].start}</span>
        <span>now</span>
      </div>
    </div>
  );
}

export function ActivityCard(): JSX.Element {
  const [span, setSpan] = useState<Span>();
  const query = useQuery('activity', { span }, `${useLive().versions.calls} ${useTick(60_000)}`, 3000);
  const choices = (
    <div class="segments" role="group" aria-label="Time span">
      {(Object.keys(SPANS) as Span[]).map((one) => (
        <button aria-pressed={one === (span ?? query.data?.span)} onClick={() => setSpan(one)}>
          {SPANS[one].label}
        </button>
      ))}
    </div>
  );
  return (
    <Card title="Calls" aside={choices}>
      <Loaded query={query}>{(activity) => <Chart {...activity} />}</Loaded>
    </Card>
  );
}
