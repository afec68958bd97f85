// One call: its input and output, its tool gates, and all that it touched.
import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { CallDetail } from '../../host/serve/ui/queries/calls.js';
import { request } from '../api.js';
import { useLive, useQuery } from '../live.js';
import { ActionButton } from '../parts/actions.js';
import { FileDiff, JsonWithTexts } from '../parts/code.js';
import { Card, Facts, Page, Table } from '../parts/layout.js';
import { Empty, Loaded, More, ProblemNote } from '../parts/states.js';
import { Ago, Badge, Caller, counted, exactTime, PluginLink, Short, size, took, toneOf } from '../parts/text.js';
import { href } from '../route.js';

const ABSENT = { collected: 'No longer kept', not_kept: 'Not kept, as the grant says' };

async function undo(invocation: string, why: string | null): Promise<string> {
  const { folders } = await request('undo', { invocation, why: why ?? undefined });
  const [restored, refused] = [folders.flatMap((one) => one.restored), folders.flatMap((one) => one.refused)];
  const left =
    refused[0] &&
    ` ${counted(refused.length, 'path')} stayed as found. The first, ${refused[0].path}, ${refused[0].reason}.`;
  const done =
    restored.length > 0
      ? `Put back ${counted(restored.length, 'path')}.`
      : 'No path was put back, so no undo is recorded.';
  return `${done}${left ?? ''}`;
}

function CallActions({ id, command, state, change_count, undone }: CallDetail): JSX.Element | null {
  if (state === 'running')
    return (
      <ActionButton
        verb="Cancel call"
        tone="danger"
        question={`Cancel this call of ${command}?`}
        consequence="It ends now. The edits that it has made stay."
        run={(why) => request('cancel', { id, why }).then(() => 'The call is cancelled.')}
      />
    );
  return change_count > 0 ? (
    <ActionButton
      verb={undone ? 'Undo again' : 'Undo'}
      question={`Undo this call of ${command}?`}
      consequence={`It changed ${counted(change_count, 'path')}. Each is put back as it was, unless it has changed again since.`}
      run={(why) => undo(id, why)}
    />
  ) : null;
}

function Steps({ steps }: CallDetail): JSX.Element {
  return (
    <Card title="Tool gates, approvals and hooks">
      <Table
        rows={steps}
        columns={[
          ['Step', ({ kind, invocation }) => (invocation ? <a href={href(`calls/${invocation}`)}>{kind}</a> : kind)],
          ['By', ({ by }) => by],
          ['Outcome', ({ outcome }) => <Badge state={outcome} />],
          ['Reason', ({ reason }) => reason],
        ]}
      />
    </Card>
  );
}

function Effects({ id, effects, effect_count }: CallDetail): JSX.Element {
  return (
    <Card title="Hosts and files">
      <Table
        rows={effects}
        columns={[
          ['Target', ({ target, to }) => <code>{to === undefined ? target || '.' : `${target} → ${to}`}</code>],
          ['Effect', ({ kind }) => kind],
          ['Size', ({ bytes }) => <span class="nowrap">{size(bytes)}</span>],
          [
            'Outcome',
            ({ outcome }) => (
              <Badge state={outcome} tone={{ done: 'good', started: 'info' }[outcome as string] ?? 'bad'} />
            ),
          ],
        ]}
      />
      <More shown={effects.length} total={effect_count}>
        <code>station log {id} --json</code> lists them all.
      </More>
    </Card>
  );
}

function Changes({ id, changes, change_count, undone }: CallDetail): JSX.Element {
  const note = undone && (
    <span class="muted">
      Undone by {undone.by} <Ago time={undone.at} />
    </span>
  );
  return (
    <Card title="Changes to the folder" aside={note}>
      <div class="stack">
        {changes.map((change) => (
          <FileDiff key={change.path} {...change} />
        ))}
      </div>
      <More shown={changes.length} total={change_count}>
        <code>station log {id}</code> shows them.
      </More>
    </Card>
  );
}

function Details(call: CallDetail): JSX.Element {
  const { plugin, generation, allocation, commit, parent, state, error, data, input, output } = call;
  const shown = (value: unknown): JSX.Element =>
    data ? (
      <Empty title={ABSENT[data]} />
    ) : (
      <div class="stack">
        <JsonWithTexts value={value} />
      </div>
    );
  return (
    <>
      {error && <ProblemNote problem={error} tone={toneOf(state)} />}
      <Card>
        <Facts
          facts={{
            Caller: <Caller {...call} />,
            Plugin: [<PluginLink id={plugin} />, `, generation ${generation}`],
            Started: exactTime(call.started_at),
            Took: took(call),
            "Plugin's commit": <Short id={commit} />,
            Workspace: allocation.replace(/^live:/, ''),
            'Part of': parent && <a href={href(`calls/${parent}`)}>a tool call</a>,
          }}
        />
      </Card>
      <div class="columns">
        <Card title="Input">{shown(input)}</Card>
        <Card title="Output">
          {error || state === 'running' ? <Empty title={error ? 'None' : 'None yet'} /> : shown(output)}
        </Card>
      </div>
      {call.steps.length > 0 && <Steps {...call} />}
      {call.change_count > 0 && <Changes {...call} />}
      {call.effect_count > 0 && <Effects {...call} />}
    </>
  );
}

export function CallView({ id }: { id: string }): JSX.Element {
  const { versions } = useLive();
  // A record can be large, so other calls make it load again only while it runs.
  const hasEnded = useRef(false);
  const query = useQuery('call', { id }, `${versions.station} ${hasEnded.current || versions.calls}`, 1000);
  const { data } = query;
  hasEnded.current = data !== undefined && data.state !== 'running';
  return (
    <Page
      title={data?.command ?? 'Call'}
      back={{ label: 'Calls', href: href('calls') }}
      badge={data && <Badge state={data.state} />}
      lead={<code>{id}</code>}
      actions={data && <CallActions {...data} />}
    >
      <Loaded query={query}>{(call) => <Details {...call} />}</Loaded>
    </Page>
  );
}
