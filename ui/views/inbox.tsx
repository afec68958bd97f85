// What waits for a person: calls that need an approval, and copies whose changes need a review.
import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { LIMITS } from '../../schemas/limits.js';
import { request, type ResultOf } from '../api.js';
import { useLive, useQuery, useRole } from '../live.js';
import { ActionButton } from '../parts/actions.js';
import { FileDiff, JsonWithTexts } from '../parts/code.js';
import { Card, Facts, Page } from '../parts/layout.js';
import { Empty, Loaded, More } from '../parts/states.js';
import { Ago, Badge, counted } from '../parts/text.js';

const APPROVALS_SHOWN = 20;

function Approval({
  id,
  tool,
  caller,
  environment,
  allocation,
  gate,
  reason,
  input,
  since,
  may_approve,
}: NonNullable<ResultOf<'waiting_call'>>): JSX.Element {
  const decide = (decision: 'approve' | 'deny', why: string | null): Promise<string> =>
    request('decide', { decision, id, why }).then(
      () => `${tool} is ${decision === 'approve' ? 'approved' : 'denied'}.`,
    );
  const isOwn = caller === useLive().caller;
  const call = `this call of ${tool} by ${caller}`;
  return (
    <section class="card">
      <div class="card-head">
        <h3>{tool}</h3>
        <span class="muted">
          Asked <Ago time={since} /> · expires{' '}
          <Ago time={new Date(Date.parse(since) + LIMITS.approval_wait_ms).toISOString()} />
        </span>
      </div>
      <Facts
        facts={{
          Caller: `${caller} in ${environment}`,
          Workspace: allocation.replace(/^live:/, ''),
          [`Why ${gate} asks`]: reason ?? 'It gave no reason',
        }}
      />
      <div class="stack">
        <JsonWithTexts value={input} whole />
        <div class="row end">
          {!may_approve && (
            <span class="muted">
              {isOwn ? 'This is your own call, so someone else must approve it.' : 'You may not approve calls.'}
            </span>
          )}
          <ActionButton
            role="approve"
            verb="Deny"
            tone="danger"
            question={`Deny ${call}?`}
            consequence="The tool does not run, and the caller gets your reason."
            run={(why) => decide('deny', why)}
          />
          {may_approve && (
            <ActionButton
              role="approve"
              verb="Approve"
              tone="primary"
              question={`Approve ${call}?`}
              consequence="The tool runs now, with the input that is shown."
              run={(why) => decide('approve', why)}
            />
          )}
        </div>
      </div>
    </section>
  );
}

/** Its input never changes, so it is read once, and again only if the reader's roles change. */
function WaitingCall({ id }: { id: string }): JSX.Element {
  const query = useQuery('waiting_call', { id }, useLive().roles.join());
  return <Loaded query={query}>{(call) => call && <Approval {...call} />}</Loaded>;
}

/** Only the changes that are shown can be applied, and only while the copy is as it was shown. */
function CopyChanges({
  name,
  directory,
  revision,
  changes,
  change_count,
  fenced,
  isCurrent,
  onDone,
}: ResultOf<'copy'> & { isCurrent: boolean; onDone: () => void }): JSX.Element {
  const [excluded, setExcluded] = useState<string[]>([]);
  const operates = useRole('operate');
  const paths = changes.map(({ path }) => path).filter((path) => !excluded.includes(path));
  const what = counted(paths.length, 'change');
  const run = (action: 'apply_copy' | 'drop_copy', done: string) => async (why: string | null) => {
    await request(action, { name, paths, revision, why: why ?? undefined });
    onDone();
    return `${done} ${what}.`;
  };
  const toggle = (path: string): void =>
    setExcluded(paths.includes(path) ? [...excluded, path] : excluded.filter((one) => one !== path));
  return (
    <div class="stack">
      {fenced && (
        <p>
          It takes no calls until someone runs <code>station allocation recover {name}</code>: {fenced}
        </p>
      )}
      {changes.map((change) => (
        <FileDiff key={change.path} {...change}>
          {operates && (
            <input
              type="checkbox"
              aria-label={`Include ${change.path}`}
              checked={paths.includes(change.path)}
              onChange={() => toggle(change.path)}
            />
          )}
        </FileDiff>
      ))}
      <More shown={changes.length} total={change_count}>
        They appear as these are applied or dropped.
      </More>
      {paths.length === 0 && changes.length > 0 && <p class="muted">Tick a change to apply or drop it.</p>}
      {paths.length > 0 && !fenced && isCurrent && (
        <div class="row end">
          <ActionButton
            verb={`Drop ${what}`}
            tone="danger"
            question={`Drop ${what} from ${name}?`}
            consequence="They are lost, and the folder stays as it is."
            run={run('drop_copy', 'Dropped')}
          />
          <ActionButton
            verb={`Apply ${what}`}
            tone="primary"
            question={`Apply ${what} from ${name}?`}
            consequence={`They are written to ${directory}, and merged with any edits there.`}
            run={run('apply_copy', 'Applied')}
          />
        </div>
      )}
    </div>
  );
}

/** A diff never changes under its reader. A newer one is shown when they ask for it, or after their own action. */
function HeldDiff({ latest }: { latest: ResultOf<'copy'> }): JSX.Element {
  const [held, setHeld] = useState({ copy: latest, hasActed: false });
  const isCurrent = held.copy.revision === latest.revision;
  const showLatest = (): void => setHeld({ copy: latest, hasActed: false });
  useEffect(() => {
    if (held.hasActed && !isCurrent) showLatest();
  });
  return (
    <>
      <CopyChanges
        {...held.copy}
        fenced={latest.fenced}
        isCurrent={isCurrent}
        onDone={() => setHeld((last) => ({ ...last, hasActed: true }))}
      />
      {!isCurrent && !held.hasActed && (
        <div class="stack">
          <div class="problem warn" role="status">
            <p>This copy has changed since its diff was shown.</p>
            <button onClick={showLatest}>Show the new diff</button>
          </div>
        </div>
      )}
    </>
  );
}

function CopyDiff({ name }: { name: string }): JSX.Element {
  const query = useQuery('copy', { name }, useLive().versions.copies, 1000);
  return <Loaded query={query}>{(copy) => <HeldDiff latest={copy} />}</Loaded>;
}

function Copy({
  name,
  caller,
  directory,
  changes,
  fenced,
  isFirst,
}: ResultOf<'copies'>['rows'][number] & { isFirst: boolean }): JSX.Element {
  const [isOpen, setOpen] = useState(isFirst);
  // A folded card keeps its diff, and which changes are ticked.
  const wasOpened = useRef(false);
  wasOpened.current ||= isOpen;
  return (
    <details class="card" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <strong>{name}</strong>
        {fenced && <Badge state="fenced" />}
        <span class="muted">
          {counted(changes, 'change')} for {directory}
          {caller && `, by ${caller}`}
        </span>
      </summary>
      {wasOpened.current && <CopyDiff name={name} />}
    </details>
  );
}

function Copies(): JSX.Element {
  const query = useQuery('copies', {}, useLive().versions.copies, 1000);
  return (
    <>
      <h2 class="section">Copies to review</h2>
      <Loaded query={query}>
        {({ rows, total }) => (
          <>
            {total === 0 && (
              <Card>
                <Empty title="No copy has changes">
                  When tools edit a private copy of a folder, its diff waits here.
                </Empty>
              </Card>
            )}
            {rows.map((row, index) => (
              <Copy key={row.name} {...row} isFirst={index === 0} />
            ))}
            <More shown={rows.length} total={total} />
          </>
        )}
      </Loaded>
    </>
  );
}

export function InboxView(): JSX.Element {
  const [{ waiting }, views] = [useLive(), useRole('view')];
  const shown = waiting.slice(0, APPROVALS_SHOWN);
  return (
    <Page title="Inbox" lead="What waits for a person, oldest first.">
      <h2 class="section">{views ? 'Calls to approve' : 'Your calls that wait for approval'}</h2>
      {waiting.length === 0 && (
        <Card>
          <Empty title="No call waits">
            When a tool gate asks for an approval, the call waits here with its whole input.
          </Empty>
        </Card>
      )}
      {shown.map((id) => (
        <WaitingCall key={id} id={id} />
      ))}
      <More shown={shown.length} total={waiting.length}>
        They appear as these are decided.
      </More>
      {views && <Copies />}
    </Page>
  );
}
