// What stands in place of data: that it is on its way, that there is none, or why there can be none.
import type { ComponentChildren, JSX } from 'preact';
import type { Failure } from '../api.js';
import type { Query } from '../live.js';
import { amount, Prose } from './text.js';

export function Loading(): JSX.Element {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

interface ProblemProps {
  problem: Failure;
  tone?: string;
  role?: 'alert';
  /** What has the problem. */
  subject?: ComponentChildren;
  evidence?: ComponentChildren;
  children?: ComponentChildren;
}

/** What has happened, where, and what to do next. */
export function ProblemNote({ problem, tone = 'bad', role, subject, evidence, children }: ProblemProps): JSX.Element {
  const { code, message, hint, file, line } = problem;
  return (
    <div class={`problem ${tone}`} role={role}>
      {subject && <div class="row">{subject}</div>}
      <p>{message}</p>
      {evidence}
      <p class="next">
        <strong>Next:</strong> <Prose text={hint} />
      </p>
      <p class="muted small">
        {code}
        {file && ` · ${file}${line ? `:${line}` : ''}`}
      </p>
      {children}
    </div>
  );
}

export function Loaded<Data>({
  query,
  children,
}: {
  query: Query<Data>;
  children: (data: Data) => ComponentChildren;
}): JSX.Element {
  const { data, failure, is_stale, retry } = query;
  if (failure && !is_stale)
    return (
      <ProblemNote problem={failure} role="alert">
        <button onClick={retry}>Try again</button>
      </ProblemNote>
    );
  if (data === undefined) return <Loading />;
  return (
    <div class="loaded" aria-busy={is_stale}>
      {children(data)}
    </div>
  );
}

/** Says that a list was cut short. */
export function More({
  shown,
  total,
  children,
}: {
  shown: number;
  total: number;
  children?: ComponentChildren;
}): JSX.Element | null {
  if (total <= shown) return null;
  return (
    <p class="more muted">
      And {amount(total - shown)} more. {children}
    </p>
  );
}
