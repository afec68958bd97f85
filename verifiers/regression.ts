import type { Check, Description, Findings } from '../schemas/documents.js';
import type { VerifierHost, VerifierInput } from '../schemas/verifier.js';
import { runCase } from './cases.js';
import { description, failed, misconfigured, passed, rejected } from './checks.js';

// This limit keeps the report on the largest suite within the size that the gate accepts.
const DETAILED_CASES = 10;

export function describe(): Description {
  return description("Runs the plugin's regression suite against the candidate.");
}

export function invoke(_command: string, { config }: VerifierInput, host: VerifierHost): Findings {
  const refusal = misconfigured(config, 'require_suite');
  if (refusal) return refusal;
  const suite = host.call('evidence', { get: 'suite' });
  if (!suite) return { checks: [checkNoSuite(config.require_suite === true)] };
  const { error } = host.call('probe', { do: 'install', subject: 'candidate' });
  if (error) return { checks: [failed('install', error)] };

  const checks = suite.cases.map((each) => runCase(each, host));
  for (const check of checks.filter(({ verdict }) => verdict !== 'passed').slice(DETAILED_CASES)) {
    check.evidence = `only the first ${DETAILED_CASES} failures are shown`;
  }
  return { checks };
}

function checkNoSuite(required: boolean): Check {
  return required
    ? rejected('suite', 'the plugin has no regression suite, and this contract demands one')
    : passed('suite', 'the plugin has no regression suite, and this contract does not demand one');
}
