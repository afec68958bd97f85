// Who called what.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { CALL_STATES } from '../../schemas/call-states.js';
import { useLive, useQuery, useRole } from '../live.js';
import { Card, Page, Pager, Table } from '../parts/layout.js';
import { Empty, Loaded } from '../parts/states.js';
import { Badge, Caller, counted, exactTime, took } from '../parts/text.js';
import { href, type Route } from '../route.js';

type Filter = Route['query'];

const utcOf = (time: string | undefined): string | undefined =>
  time && Date.parse(time) ? new Date(time).toISOString() : undefined;

/** As a `datetime-local` field holds it. */
function localOf(time: string | undefined): string {
  if (!time) return '';
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function Filters({ filter }: { filter: Filter }): JSX.Element {
  const { caller, plugin, since, until } = filter;
  const [state, setState] = useState(filter['state'] ?? '');
  const submit = (form: HTMLFormElement): void => {
    const given = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, (value as string).trim()]));
    location.assign(href('calls', { ...given, since: utcOf(given['since']), until: utcOf(given['until']) }));
  };
  return (
    <form
      class="filters"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        submit(event.currentTarget);
      }}
    >
      {useRole('view') && (
        <label>
          Caller
          <input name="caller" defaultValue={caller} />
        </label>
      )}
      <label>
        Plugin
        <input name="plugin" defaultValue={plugin} />
      </label>
      <label>
        State
        <select name="state" value={state} onChange={({ currentTarget }) => setState(currentTarget.value)}>
          {['', ...CALL_STATES].map((one) => (
            <option value={one}>{one || 'any'}</option>
          ))}
        </select>
      </label>
      <label class="time">
        From
        <input name="since" type="datetime-local" defaultValue={localOf(since)} />
      </label>
      <label class="time">
        Until
        <input name="until" type="datetime-local" defaultValue={localOf(until)} />
      </label>
      <button>Filter</button>
      {Object.values(filter).some(Boolean) && <a href={href('calls')}>Clear</a>}
    </form>
  );
}

export function CallsView({ query: { before, ...given } }: Pick<Route, 'query'>): JSX.Element {
  const filter = {
    caller: given['caller'],
    plugin: given['plugin'],
    state: CALL_STATES.find((one) => one === given['state']),
    since: utcOf(given['since']),
    until: utcOf(given['until']),
  };
  const { versions, waiting } = useLive();
  const query = useQuery('calls', { ...filter, before }, versions.calls, 1000);
  const isNarrow = Boolean(before) || Object.values(filter).some(Boolean);
  return (
    <Page
      title={useRole('view') ? 'Calls' : 'Your calls'}
      lead={[
        'Newest first. ',
        waiting.length > 0 && (
          <a href={href('inbox')}>The inbox has {counted(waiting.length, 'more call')}, waiting for approval.</a>
        ),
      ]}
    >
      <Filters key={JSON.stringify(filter)} filter={filter} />
      <Loaded query={query}>
        {({ rows, has_older }) => (
          <>
            <Card>
              {rows.length === 0 ? (
                <Empty title={isNarrow ? 'No call matches' : 'No calls yet'}>
                  {!isNarrow && 'Each call appears here as it starts.'}
                </Empty>
              ) : (
                <Table
                  rows={rows}
                  keyOf={({ id }) => id}
                  columns={[
                    [
                      'Command',
                      ({ id, command, parent }) => (
                        <>
                          <strong>
                            <a href={href(`calls/${id}`)}>{command}</a>
                          </strong>
                          {parent && <div class="muted small">a tool gate or hook</div>}
                        </>
                      ),
                    ],
                    [
                      'State',
                      ({ state, code }) => [
                        <Badge state={state} />,
                        ' ',
                        <span class="muted small">{code !== state && code}</span>,
                      ],
                    ],
                    ['Caller', (call) => <Caller {...call} />],
                    ['Started', ({ started_at }) => <time dateTime={started_at}>{exactTime(started_at)}</time>],
                    ['Took', (call) => <span class="muted nowrap">{took(call)}</span>],
                  ]}
                />
              )}
            </Card>
            <Pager
              links={{
                Newest: before && href('calls', filter),
                Older: has_older && href('calls', { ...filter, before: rows.at(-1)?.id }),
              }}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}
