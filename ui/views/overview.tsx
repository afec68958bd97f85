// Is all well? Problems come first, each with its next step.
import type { ComponentChildren, JSX } from 'preact';
import type { Overview } from '../../host/serve/ui/queries/status.js';
import { callerNames } from '../../schemas/callers.js';
import { request } from '../api.js';
import { useLive, useQuery } from '../live.js';
import { ActionButton } from '../parts/actions.js';
import { Icon } from '../parts/icon.js';
import { Card, Facts, Page, Table } from '../parts/layout.js';
import { Empty, Loaded, More, ProblemNote } from '../parts/states.js';
import { Ago, amount, Badge, counted, PluginLink, Short, toneOf } from '../parts/text.js';
import { href } from '../route.js';
import { ActivityCard } from './activity.js';
import { PluginTable } from './plugins.js';
import { FailedChecks } from './reports.js';

const PROBLEMS_SHOWN = 8;
const PLUGINS_SHOWN = 8;
const MEMBERS_SHOWN = 12;

function verdictOf({
  calls_fail,
  fetch_fails,
  state,
  suspended,
  not_ready_count,
  problems,
}: Overview): [tone: 'good' | 'warn' | 'bad', title: string, meaning: ComponentChildren] {
  const open = not_ready_count + problems.length;
  if (calls_fail) return ['bad', 'Calls are failing', 'The station itself is the cause.'];
  if (state === 'stalled')
    return [
      'bad',
      `The station cannot ${fetch_fails ? 'fetch its config' : 'apply its latest commit'}`,
      'It goes on serving what it has.',
    ];
  if (suspended) {
    const { by, at, why } = suspended;
    return [
      'warn',
      'The station is suspended',
      [`Plugins keep serving, and proposals wait. ${by} suspended it `, <Ago time={at} />, why ? `: ${why}` : '.'],
    ];
  }
  if (open === 0) return ['good', 'All is well', 'The station runs what git asks for.'];
  return [
    'warn',
    `${counted(open, 'problem')} ${open === 1 ? 'needs' : 'need'} attention`,
    `${open === 1 ? 'It' : 'Each'} is listed below, with its next step.`,
  ];
}

function Verdict(overview: Overview): JSX.Element {
  const { commit, trusted_commit, ready_count, plugin_count, authority } = overview;
  const [[tone, title, meaning], { waiting }] = [verdictOf(overview), useLive()];
  return (
    <section class={`card verdict ${tone}`}>
      <span class="emblem">
        <Icon name={tone} />
      </span>
      <div>
        <h2>{title}</h2>
        <p class="muted">{meaning}</p>
      </div>
      <Facts
        facts={{
          Commit: commit && (
            <a href={href('history')}>
              <Short id={commit} />
            </a>
          ),
          'Last trusted': trusted_commit && trusted_commit !== commit && <Short id={trusted_commit} />,
          'Trusted by': authority === 'signers' ? 'signature' : 'forge review',
          'Plugins ready': `${amount(ready_count)} of ${amount(plugin_count)}`,
          'To approve': <a href={href('inbox')}>{counted(waiting.length, 'call')}</a>,
        }}
      />
    </section>
  );
}

function Problems({ problems, notice, not_ready, not_ready_count }: Overview): JSX.Element | null {
  if (problems.length + not_ready_count === 0 && !notice) return null;
  const [ofStation, ofSubjects] = [problems.slice(0, PROBLEMS_SHOWN), not_ready.slice(0, PROBLEMS_SHOWN)];
  return (
    <Card title="Problems">
      <div class="stack">
        {ofStation.map((problem) => (
          <ProblemNote problem={problem} />
        ))}
        {ofSubjects.map((one) => {
          const name = 'version' in one ? <PluginLink id={one.id} /> : `Environment ${one.id}`;
          const serving = 'version' in one && one.commands.length > 0 && `${one.version} still serves`;
          const subject = [<strong>{name}</strong>, <Badge state={one.state} />, <span class="muted">{serving}</span>];
          const evidence = 'checks' in one && <FailedChecks checks={one.checks.slice(0, 1)} />;
          return (
            one.problem && (
              <ProblemNote evidence={evidence} problem={one.problem} tone={toneOf(one.state)} subject={subject}>
                {'version' in one && <a href={href(`plugins/${one.id}`)}>Details and actions for {one.id} →</a>}
              </ProblemNote>
            )
          );
        })}
        {notice && <ProblemNote problem={notice} tone="info" />}
        <More shown={ofStation.length + ofSubjects.length} total={problems.length + not_ready_count}>
          <a href={href('plugins', { show: 'not-ready' })}>See the plugins that are not ready</a>, or run{' '}
          <code>station status</code>.
        </More>
      </div>
    </Card>
  );
}

function Members({ ids }: { ids: string[] }): JSX.Element {
  return (
    <>
      {ids.slice(0, MEMBERS_SHOWN).map((id, index) => [index > 0 && ', ', <PluginLink id={id} />])}
      {ids.length > MEMBERS_SHOWN && ` and ${amount(ids.length - MEMBERS_SHOWN)} more`}
    </>
  );
}

function Environments({ environments }: Overview): JSX.Element {
  return (
    <Card title="Environments">
      {environments.length === 0 ? (
        <Empty title="No environments">
          An environment gives a set of tools to an MCP client. Commit one under environments/.
        </Empty>
      ) : (
        <Table
          rows={environments}
          columns={[
            ['Environment', ({ id }) => <strong>{id}</strong>],
            [
              'State',
              ({ shown_state, blocked_by }) => [
                <Badge state={shown_state} />,
                blocked_by && <div class="muted small">Its tool gate {blocked_by.join(', ')} is revoked</div>,
              ],
            ],
            ['Plugins', ({ plugins }) => <Members ids={plugins ?? []} />],
            [
              'Admits',
              ({ callers }) =>
                callerNames(callers).slice(0, MEMBERS_SHOWN).join(', ') || (
                  <span class="muted">Local clients and tokens</span>
                ),
            ],
          ]}
        />
      )}
    </Card>
  );
}

function Plugins(): JSX.Element {
  const query = useQuery('plugins', { search: '', only_not_ready: false, offset: 0 }, useLive().versions.station);
  return (
    <Card
      title="Plugins"
      aside={query.data && query.data.total > 0 && <a href={href('plugins')}>All {amount(query.data.total)}</a>}
    >
      <Loaded query={query}>{({ rows }) => <PluginTable rows={rows.slice(0, PLUGINS_SHOWN)} />}</Loaded>
    </Card>
  );
}

function Suspension({ suspended }: Overview): JSX.Element {
  return suspended ? (
    <ActionButton
      verb="Resume"
      tone="primary"
      question="Resume the station?"
      consequence="The next pass applies the commits that wait."
      run={(why) => request('resume', { why }).then(() => 'The station has resumed.')}
    />
  ) : (
    <ActionButton
      verb="Suspend"
      question="Suspend the station?"
      consequence="Plugins keep serving, and new commits wait. What a commit takes away still goes at once."
      run={(why) => request('suspend', { why }).then(() => 'The station is suspended.')}
    />
  );
}

export function OverviewView(): JSX.Element {
  const query = useQuery('overview', {}, useLive().versions.station);
  return (
    <Page title="Overview" actions={query.data && <Suspension {...query.data} />}>
      <Loaded query={query}>
        {(overview) => (
          <>
            <Verdict {...overview} />
            <Problems {...overview} />
            <ActivityCard />
            <Plugins />
            <Environments {...overview} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
