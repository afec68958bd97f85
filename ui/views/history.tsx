// What each commit changed, authority first, and what the station made of it.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { CommitChanges } from '../../host/serve/ui/queries/commits.js';
import type { HistoryEntry } from '../../host/serve/ui/queries/history.js';
import { useLive, useQuery } from '../live.js';
import { Page, Pager } from '../parts/layout.js';
import { Empty, Loaded, More, ProblemNote } from '../parts/states.js';
import { Ago, Badge, Short, toneOf } from '../parts/text.js';
import { href } from '../route.js';
import { FailedChecks } from './reports.js';

const FINDINGS_SHOWN = 8;

type Pass = Extract<HistoryEntry, { kind: 'reconcile' }>;

function Commit({ oid, subject, author, is_valid, findings, finding_count }: CommitChanges): JSX.Element {
  const [isOpen, setOpen] = useState(findings.length <= FINDINGS_SHOWN);
  return (
    <div class="commit">
      <h3>{subject}</h3>
      <p class="muted small">
        <Short id={oid} /> by {author.replace(/ <[^<]*$/, '')}
        {finding_count === 0 && (is_valid ? ' · changes no authority, judge or pin' : ' · its config is not valid')}
      </p>
      {finding_count > 0 && (
        <ul class="findings">
          {(isOpen ? findings : findings.slice(0, FINDINGS_SHOWN)).map(({ effect, subject: about, text }) => (
            <li>
              <Badge state={effect} />
              <span>
                <strong>{about}:</strong> {text}
              </span>
            </li>
          ))}
        </ul>
      )}
      {isOpen ? (
        <More shown={findings.length} total={finding_count} />
      ) : (
        <button onClick={() => setOpen(true)}>Show {findings.length - FINDINGS_SHOWN} more</button>
      )}
    </div>
  );
}

function Commits({ earlier, last }: { earlier: Pass['earlier']; last: string }): JSX.Element {
  const { commit: after, unstalled_commit: fallback } = earlier;
  const gaps = {
    too_many: <>Earlier commits came in the same pass. The config repo's log has them.</>,
    gone: (
      <>
        The branch no longer holds the commit <Short id={last} />, since its history was rewritten.
      </>
    ),
    rewritten: (
      <>
        The history was rewritten: <Short id={last} /> does not descend from <Short id={after ?? ''} />. In a clone that
        has both, <code>station plan --base</code> shows what that changes.
      </>
    ),
  };
  return (
    <Loaded query={useQuery('commits', { after, fallback, last }, undefined)}>
      {({ commits, gap }) => (
        <div>
          {commits.map((commit) => (
            <Commit {...commit} />
          ))}
          {gap && <p class="more muted">{gaps[gap]}</p>}
        </div>
      )}
    </Loaded>
  );
}

function Outcome({
  plugin,
  outcome,
  summary,
  failed_checks = {},
}: Pass['changes'][number] & Pick<Pass, 'failed_checks'>): JSX.Element {
  const isPlugin = /^[a-z0-9][\w-]*$/.test(plugin) && summary.startsWith(`${plugin} `);
  return (
    <li>
      <Badge state={outcome} />
      <div>
        {isPlugin ? [<a href={href(`plugins/${plugin}`)}>{plugin}</a>, summary.slice(plugin.length)] : summary}
        <FailedChecks
          checks={(outcome !== 'applied' && Object.hasOwn(failed_checks, plugin) && failed_checks[plugin]) || []}
        />
      </div>
    </li>
  );
}

function PassCard({ at, state, commit, earlier, problems, changes, change_count, failed_checks }: Pass): JSX.Element {
  return (
    <section class="card">
      <div class="card-head">
        <h2>
          <Ago time={at} />
        </h2>
        <span class="row muted">
          Station <Badge state={state} />
        </span>
      </div>
      {commit && commit !== earlier.commit && <Commits earlier={earlier} last={commit} />}
      {problems.length + changes.length > 0 && (
        <div class="outcome">
          {problems.map((problem) => (
            <ProblemNote problem={problem} />
          ))}
          <ul class="findings">
            {changes.map((change) => (
              <Outcome {...change} failed_checks={failed_checks} />
            ))}
          </ul>
          <More shown={changes.length} total={change_count} />
        </div>
      )}
    </section>
  );
}

/** A pass that only reported an operator's action says nothing that the action does not, unless it ended a stall. */
const isNews = (entry: HistoryEntry): boolean =>
  entry.kind === 'operator' ||
  entry.commit !== entry.earlier.commit ||
  entry.earlier.state === 'stalled' ||
  entry.problems.length + entry.change_count > 0;

export function HistoryView({ before }: { before: string | undefined }): JSX.Element {
  const query = useQuery('history', { before: Number(before) || undefined }, useLive().versions.station);
  return (
    <Page title="History" lead="What each commit changed, what the station made of it, and what operators did.">
      <Loaded query={query}>
        {({ entries, has_older }) => (
          <>
            {entries.length === 0 && <Empty title="Nothing has happened yet" />}
            <ol class="timeline">
              {entries.filter(isNews).map((entry) =>
                entry.kind === 'operator' ? (
                  <li key={entry.sequence} class="action">
                    {entry.summary} {entry.call && <a href={href(`calls/${entry.call}`)}>See the call</a>}{' '}
                    <span class="muted">
                      · <Ago time={entry.at} />
                    </span>
                  </li>
                ) : (
                  <li key={entry.sequence} class={toneOf(entry.state)}>
                    <PassCard {...entry} />
                  </li>
                ),
              )}
            </ol>
            <Pager
              links={{
                Newest: before && href('history'),
                Older: has_older && href('history', { before: String(entries.at(-1)?.sequence) }),
              }}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}
