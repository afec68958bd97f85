// One plugin: what it may do, and what it has used.
import type { JSX } from 'preact';
import type { PluginDetail } from '../../host/serve/ui/queries/plugin.js';
import type { PluginUsage } from '../../host/serve/ui/queries/usage.js';
import { request } from '../api.js';
import { type Query, useLive, useQuery, useRole } from '../live.js';
import { ActionButton } from '../parts/actions.js';
import { Lines } from '../parts/code.js';
import { Card, Facts, Page, Table } from '../parts/layout.js';
import { Empty, Loaded, ProblemNote } from '../parts/states.js';
import { Ago, amount, Badge, counted, duration, Short, size, toneOf } from '../parts/text.js';
import { href } from '../route.js';
import { DrawnView } from './drawn-view.js';
import { Reports } from './reports.js';

type Served = NonNullable<PluginDetail['served']>;

const FILE_USES: Record<string, string> = {
  read: 'Read files',
  list: 'Listed files',
  write: 'Wrote files',
  remove: 'Removed files',
  move: 'Moved files',
};

function PluginActions({
  status: { id: plugin, state, generation },
  is_revoked_here,
  gated,
}: PluginDetail): JSX.Element {
  const blocks = gated.length > 0 ? ` As a tool gate it then blocks every call in ${gated.join(', ')}.` : '';
  return (
    <>
      {['rejected', 'degraded'].includes(state) && (
        <ActionButton
          verb="Retry"
          question={`Judge ${plugin} again?`}
          consequence="Its rejection is set aside, and its verifiers run again. It lands only if they pass."
          run={async (why) => `The pass has ended, and ${plugin} is ${await request('retry', { plugin, why })}.`}
        />
      )}
      {is_revoked_here ? (
        <ActionButton
          verb="Restore"
          tone="primary"
          question={`Restore ${plugin}?`}
          consequence="It serves again, with what its grant in git gives."
          run={(why) => request('restore', { plugin, why }).then(() => `${plugin} is no longer revoked.`)}
        />
      ) : (
        generation !== null && (
          <ActionButton
            verb="Revoke"
            tone="danger"
            question={`Revoke ${plugin}?`}
            consequence={`It stops now on this station, running calls included, whatever git says, until someone restores it.${blocks}`}
            run={async (why) =>
              `${plugin} is revoked, and ${counted((await request('revoke', { plugin, why })).calls_ended, 'running call')} ended.`
            }
          />
        )
      )}
    </>
  );
}

function Grant({ authority, limits }: Served): JSX.Element {
  return (
    <Card title="What it may do">
      {authority.length === 0 ? (
        <Empty title="Nothing but compute">Its grant gives it no files, services or secrets.</Empty>
      ) : (
        <ul class="items">
          {authority.map((text) => (
            <li>{text}</li>
          ))}
        </ul>
      )}
      <p class="more muted">
        One call may take {duration(limits.timeout_ms)} and {size(limits.memory_mib * 2 ** 20)} of memory, and make{' '}
        {counted(limits.host_calls, 'effect')} that move {size(limits.bytes)}.
      </p>
    </Card>
  );
}

function Used({ usage }: { usage: Query<PluginUsage> }): JSX.Element {
  return (
    <Card title="What it has used">
      <Loaded query={usage}>
        {({ effects, commands, since }) => (
          <>
            {effects.length === 0 ? (
              <Empty title={since ? 'No files and no services' : 'No calls on record'} />
            ) : (
              <ul class="items">
                {effects.map(({ kind, target, refused, times }) => (
                  <li class="row">
                    <span class="grow">{target === null ? (FILE_USES[kind] ?? kind) : `Called ${target}`}</span>
                    {refused && <Badge state="refused" />}
                    <span class="muted">{counted(times, 'time')}</span>
                  </li>
                ))}
              </ul>
            )}
            {since && (
              <p class="more muted">
                From its last{' '}
                {counted(
                  commands.reduce((sum, { calls }) => sum + calls, 0),
                  'call',
                )}
                , which began <Ago time={since} />.
              </p>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}

function Commands({ commands, usage }: Served & { usage: PluginUsage | undefined }): JSX.Element {
  const used = new Map(usage?.commands.map((one) => [one.name, one]));
  const rows = commands.map((command) => ({ ...command, use: used.get(command.name) }));
  return (
    <Card title="Tools and commands">
      <Table
        rows={rows}
        columns={[
          [
            'Command',
            ({ name, granted }) => [
              <code class="command">{name}</code>,
              ' ',
              !granted && <Badge state="not granted" />,
            ],
          ],
          [
            'Description',
            ({ description = '' }) => (
              <span class="muted prose">
                <Lines text={description} />
              </span>
            ),
          ],
          ['Calls', ({ use }) => usage && amount(use?.calls ?? 0)],
          ['Failed', ({ use }) => usage && amount(use?.failed ?? 0)],
          ['Last call', ({ use }) => usage && (use ? <Ago time={use.last} /> : <span class="muted">never</span>)],
        ]}
      />
    </Card>
  );
}

function Generations({ generations, status }: PluginDetail): JSX.Element {
  return (
    <Card title="Generations">
      <Table
        rows={generations}
        columns={[
          [
            'Generation',
            ({ generation }) => [
              <strong>{generation}</strong>,
              ' ',
              generation === status.generation &&
                (status.state === 'revoked' ? <Badge state="revoked" /> : <Badge state="serving" tone="good" />),
            ],
          ],
          ['Version', ({ version }) => version],
          ['Digest', ({ sha256 }) => <Short id={sha256} />],
          ['From commit', ({ commit }) => commit && <Short id={commit} />],
          ['Installed', ({ installed_at }) => <Ago time={installed_at} />],
        ]}
      />
    </Card>
  );
}

function Details(detail: PluginDetail): JSX.Element {
  const { status, served, environments, reports, generations } = detail;
  const usage = useQuery('usage', { plugin: status.id }, useLive().versions.calls, 5000);
  return (
    <>
      {status.problem && <ProblemNote problem={status.problem} tone={toneOf(status.state)} />}
      {reports.rejected.length > 0 && (
        <Card title="Checks on the refused change">
          <Reports reports={reports.rejected} />
        </Card>
      )}
      {served && (
        <>
          <Card>
            <Facts
              facts={{
                Version: `${status.version}, generation ${status.generation}`,
                Runtime: served.runtime,
                Source: served.package ?? served.url ?? served.artifact,
                Digest: status.sha256 && <Short id={status.sha256} />,
                Commit: status.commit && <Short id={status.commit} />,
                Environments: environments.join(', '),
              }}
            />
          </Card>
          <div class="columns">
            <Grant {...served} />
            <Used usage={usage} />
          </div>
          <Commands {...served} usage={usage.data} />
          <Card title={`Checks on ${status.version}, which ${status.state === 'revoked' ? 'is revoked' : 'serves'}`}>
            {reports.serving.length > 0 ? (
              <Reports reports={reports.serving} />
            ) : (
              <Empty title="No approval stands for these bytes" />
            )}
          </Card>
        </>
      )}
      {generations.length > 0 && <Generations {...detail} />}
    </>
  );
}

export function PluginView({ id, tab }: { id: string; tab: string | undefined }): JSX.Element {
  const query = useQuery('plugin', { id }, useLive().versions.station);
  const [{ data }, operates, drawn] = [query, useRole('operate'), tab === 'view'];
  const actions = data && [
    <a class="button" href={href('calls', { plugin: id })}>
      Its calls
    </a>,
    <PluginActions {...data} />,
  ];
  return (
    <Page
      title={id}
      back={{ label: 'Plugins', href: href('plugins') }}
      badge={data && <Badge state={data.status.state} />}
      lead={
        data &&
        data.status.state !== 'ready' &&
        data.status.commands.length > 0 &&
        `${data.status.version} still serves.`
      }
      actions={actions}
    >
      {((operates && data?.served?.has_view) || drawn) && (
        <nav class="tabs" aria-label="Parts of this plugin">
          <a href={href(`plugins/${id}`)} aria-current={drawn ? undefined : 'page'}>
            Details
          </a>
          <a href={href(`plugins/${id}/view`)} aria-current={drawn ? 'page' : undefined}>
            View
          </a>
        </nav>
      )}
      {drawn ? <DrawnView plugin={id} /> : <Loaded query={query}>{(detail) => <Details {...detail} />}</Loaded>}
    </Page>
  );
}
