// What verifiers said: each check, with its evidence.
import type { JSX } from 'preact';
import type { Report } from '../../reconciler/verify/report.js';
import type { Check } from '../../schemas/documents.js';
import { JsonText, Lines } from '../parts/code.js';
import { ProblemNote } from '../parts/states.js';
import { Ago, Badge, counted } from '../parts/text.js';

function CheckItem({ id, verdict, required, evidence }: Check): JSX.Element {
  return (
    <li>
      <div class="row">
        <Badge state={verdict} />
        <strong>{id}</strong>
        {!required && <span class="muted">optional</span>}
      </div>
      {typeof evidence === 'string' ? (
        <p class="muted">
          <Lines text={evidence} />
        </p>
      ) : (
        evidence !== undefined && <JsonText value={evidence} />
      )}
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
              version {verifier.version} · {counted(checks.length, 'check')} · <Ago time={observed_at} />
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
