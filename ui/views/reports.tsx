// What verifiers said: each check, with its evidence.
import type { JSX } from 'preact';
import type { FailedCheck, Report } from '../../reconciler/verify/report.js';
import type { Check } from '../../schemas/documents.js';
import { mapping } from '../../schemas/guards.js';
import type { Json } from '../../schemas/json.js';
import { JsonText, Lines } from '../parts/code.js';
import { ProblemNote } from '../parts/states.js';
import { Ago, Badge, counted } from '../parts/text.js';

function Evidence({ evidence }: Pick<Check, 'evidence'>): JSX.Element | null {
  const shown = (value: Json): JSX.Element =>
    typeof value === 'string' ? <Lines text={value} /> : <JsonText value={value} />;
  if (evidence === undefined) return null;
  if (!mapping(evidence)) return <div class="muted">{shown(evidence)}</div>;
  return (
    <dl class="evidence">
      {Object.entries(evidence).map(([key, value]) => (
        <>
          <dt>{key}</dt>
          <dd>{shown(value)}</dd>
        </>
      ))}
    </dl>
  );
}

export function FailedChecks({ checks }: { checks: FailedCheck[] }): JSX.Element {
  return (
    <>
      {checks.map(({ verifier, id, evidence }) => (
        <div class="failed-check">
          <strong>
            {verifier} / {id}
          </strong>
          <Evidence evidence={evidence} />
        </div>
      ))}
    </>
  );
}

function CheckItem({ id, verdict, required, evidence }: Check): JSX.Element {
  return (
    <li>
      <div class="row">
        <Badge state={verdict} />
        <strong>{id}</strong>
        {!required && <span class="muted">optional</span>}
      </div>
      <Evidence evidence={evidence} />
    </li>
  );
}

const passedLast = (a: { verdict: string }, b: { verdict: string }): number =>
  Number(a.verdict === 'passed') - Number(b.verdict === 'passed');

export function Reports({ reports }: { reports: Report[] }): JSX.Element {
  return (
    <>
      {reports.toSorted(passedLast).map(({ verifier, verdict, checks, error, observed_at, run_ref }) => (
        <details class="report" key={run_ref} open={verdict !== 'passed'}>
          <summary>
            <strong>{verifier.id}</strong>
            <Badge state={verdict} />
            <span class="muted">
              verifier {verifier.version} · {counted(checks.length, 'check')} · <Ago time={observed_at} />
            </span>
          </summary>
          {error && <ProblemNote problem={error} />}
          <ul class="checks">
            {checks.toSorted(passedLast).map((check) => (
              <CheckItem {...check} />
            ))}
          </ul>
        </details>
      ))}
    </>
  );
}
