import type { Check, Description, Findings, Manifest } from '../schemas/documents.js';
import type { Probe, VerifierHost, VerifierInput } from '../schemas/verifier.js';
import { description, failed, failureText, isOutage, passed, rejected } from './checks.js';

export function describe(): Description {
  return description('Rehearses a cold replacement and its rollback in a disposable station.');
}

export function invoke(_command: string, { plugin, before }: VerifierInput, host: VerifierHost): Findings {
  const { check: started, serving } = startPredecessor(before, host);
  if (started.verdict !== 'passed') return { checks: [started] };
  const replaced = serve('replace', 'candidate', plugin, host);
  if (replaced.verdict !== 'passed') return { checks: [started, replaced] };
  const rolledBack = serving ? serve('rollback', 'predecessor', serving, host) : rollBackToNothing(host);
  return { checks: [started, replaced, rolledBack] };
}

/** A predecessor that no longer starts is no fault of the candidate, which may well be its fix. */
function startPredecessor(before: Manifest | null, host: VerifierHost): { check: Check; serving?: Manifest } {
  if (!before) return { check: passed('predecessor', 'there is none: this is a first install') };
  const { error } = host.call('probe', { do: 'install', subject: 'predecessor' });
  const answer = error ? null : host.call('probe', { do: 'describe' });
  const failure = error ?? answer?.error;
  if (!failure) return { check: checkAnswer('predecessor', before, answer), serving: before };
  if (isOutage(failure)) return { check: failed('predecessor', failure) };
  const evidence = `${before.version} no longer starts, so this is rehearsed as a first install (${failureText(failure)})`;
  return { check: passed('predecessor', evidence) };
}

function serve(id: string, subject: 'candidate' | 'predecessor', manifest: Manifest, host: VerifierHost): Check {
  const { error } = host.call('probe', { do: 'install', subject });
  return error ? failed(id, error) : checkAnswer(id, manifest, host.call('probe', { do: 'describe' }));
}

function checkAnswer(id: string, { version, sha256 }: Manifest, answer: Probe['describe']): Check {
  if (answer?.error) return failed(id, answer.error);
  if (answer?.sha256 !== sha256) return rejected(id, { expected: sha256, actual: answer?.sha256 ?? null });
  return passed(id, `${version} answers, with the digest ${sha256.slice(0, 12)}`);
}

function rollBackToNothing(host: VerifierHost): Check {
  host.call('probe', { do: 'remove' });
  const answer = host.call('probe', { do: 'describe' });
  if (answer) return rejected('rollback', { expected: null, actual: answer.sha256 });
  return passed('rollback', 'nothing answers once the candidate is removed');
}
