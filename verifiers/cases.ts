// Runs one regression case, and compares what it expects with what happened.
import type { Case, Check } from '../schemas/documents.js';
import type { Probe, VerifierHost } from '../schemas/verifier.js';
import { excerpt, failed, failureText, isOutage, passed, rejected } from './checks.js';
import { difference, type Difference } from './difference.js';

const DETAILED_FILES = 5;

type Result = Probe['invoke'];

export function runCase(
  { name, command, input, files, state = {}, services = {}, expect }: Case,
  host: VerifierHost,
): Check {
  const result = host.call('probe', { do: 'invoke', command, input, files, state, services });
  if (result.error && isOutage(result.error)) return failed(name, result.error);
  const differs = compareEnding(expect, result) ?? compareOutput(expect, result) ?? compareFiles(expect, result);
  return differs ? rejected(name, differs) : passed(name, 'as expected');
}

function compareEnding({ error: wanted }: Case['expect'], { error, sha256 }: Result): Difference | undefined {
  const expected = wanted === undefined ? 'success' : { error: excerpt(wanted, 0, 200) };
  if (!error) return wanted === undefined ? undefined : { expected, actual: 'success' };
  // If no plugin served the command, the message is the station's, so a match in it proves nothing about the plugin.
  const said = wanted !== undefined && sha256 !== null && error.message.includes(wanted);
  return said || error.code === wanted ? undefined : { expected, actual: { error: failureText(error) } };
}

function compareOutput(expect: Case['expect'], { output }: Result): Difference | undefined {
  return expect.output === undefined ? undefined : difference(expect.output, output);
}

function compareFiles(expect: Case['expect'], result: Result): Difference | undefined {
  const files = new Map(Object.entries(result.files));
  const wrong = Object.entries(expect.files ?? {})
    .flatMap(([path, text]) => {
      const differs = difference(text, files.get(path) ?? null);
      return differs ? [{ path: excerpt(path, 0, 200), ...differs }] : [];
    })
    .slice(0, DETAILED_FILES);
  if (wrong.length === 0) return undefined;
  return {
    expected: { files: Object.fromEntries(wrong.map(({ path, expected }) => [path, expected])) },
    actual: { files: Object.fromEntries(wrong.map(({ path, actual }) => [path, actual])) },
  };
}
