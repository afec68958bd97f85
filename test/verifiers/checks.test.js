// The built artifacts, against services that can also give the answers that a sound station never would.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import * as build from '../../examples/station-config/verifiers/build.js';
import * as performance from '../../examples/station-config/verifiers/performance.js';
import * as provenance from '../../examples/station-config/verifiers/provenance.js';
import * as regression from '../../examples/station-config/verifiers/regression.js';
import * as runtime from '../../examples/station-config/verifiers/runtime.js';
import { nestsDeeper } from '../../dist/schemas/json.js';
import { LIMITS } from '../../dist/schemas/limits.js';

const [NEW, OLD, SOURCE] = ['a', 'b', 'c'].map((digit) => digit.repeat(64));
const plugin = { id: 'notes', version: '1.1.0', artifact: 'artifacts/notes.js', sha256: NEW };
const before = { ...plugin, version: '1.0.0', sha256: OLD };
const failure = (code, message = 'it broke') => ({ code, message });

function verify(verifier, input, answer) {
  const host = { call: (_service, request) => answer(request) };
  return verifier.invoke('verify', { plugin, before: null, config: {}, ...input }, host).checks;
}

const verdicts = (checks) => checks.map(({ id, verdict }) => `${id} ${verdict}`).join(', ');

test('each describes the one command verify', () => {
  for (const { describe } of [build, performance, provenance, regression, runtime]) {
    assert.deepEqual(
      describe().commands.map(({ name }) => name),
      ['verify'],
    );
  }
});

test('a misspelt or mistyped setting is an error, not a lenient judge', () => {
  assert.equal(verdicts(verify(provenance, { config: { require_sources: true } })), 'config error');
  assert.equal(verdicts(verify(regression, { config: { require_suite: 'yes' } })), 'config error');
  assert.equal(verdicts(verify(build, { config: { lenient: true } })), 'config error');
  for (const config of [{ max_ratio: '2' }, { max_ratio: 0 }, { ratio: 2 }])
    assert.equal(verdicts(verify(performance, { config })), 'config error');
});

function trace({ stored, receipt, source = null, ...input }) {
  const record = { commit: 'd'.repeat(40), artifact: plugin.artifact, sha256: NEW, size: 9, source, ...receipt };
  const answers = { artifact: { sha256: NEW, size: 9, receipt: record, ...stored }, source };
  return verify(provenance, input, ({ get }) => answers[get]);
}

test('provenance: the pin, the bytes and the receipt must agree', () => {
  assert.equal(verdicts(trace({})), 'digest passed, receipt passed, source passed');
  assert.deepEqual(trace({ stored: { sha256: OLD } })[0], {
    id: 'digest',
    required: true,
    verdict: 'rejected',
    evidence: { expected: NEW, actual: OLD },
  });
  for (const receipt of [{ sha256: OLD }, { size: 8 }, { artifact: 'artifacts/other.js' }]) {
    assert.equal(verdicts(trace({ receipt })), 'digest passed, receipt rejected, source passed');
  }
});

test('provenance: a declared source must be there and match, and a contract can demand one', () => {
  const declared = { path: 'sources/notes', sha256: SOURCE };
  const sound = { plugin: { ...plugin, source: declared }, source: { ...declared, files: [{}] } };
  const config = { require_source: true };
  const check = (options) => trace(options)[2];
  assert.match(check({}).evidence, /declares no source/);
  assert.equal(check({ config }).verdict, 'rejected');
  assert.equal(check({ ...sound, config }).verdict, 'passed');
  assert.equal(check({ ...sound, source: null }).verdict, 'rejected');
  const other = { ...declared, sha256: OLD };
  for (const change of [{ receipt: { source: other } }, { source: other, receipt: { source: declared } }]) {
    const { verdict, evidence } = check({ ...sound, ...change });
    assert.deepEqual([verdict, evidence], ['rejected', { expected: declared, actual: other }]);
  }
});

test('provenance: changed files that are not known are not shown as none, and a long list is cut', () => {
  const declared = { path: 'sources/notes', sha256: SOURCE };
  const changed = (changes) =>
    trace({
      plugin: { ...plugin, source: declared },
      before: { ...before, source: declared },
      source: { ...declared, files: [], changes },
    })[2].evidence.changed;
  assert.deepEqual(changed([]), []);
  assert.match(changed(null), /^unknown/);
  const lastOf = (count) => changed(Array(count).fill({ path: 'a', change: 'added' })).slice(99);
  assert.deepEqual([lastOf(100), lastOf(101)], [['added a'], ['added a', 'and 1 more']]);
});

test('build: bytes that match but do not load are rejected', () => {
  const source = { toolchain: 'make', entry: 'out.js' };
  const judge = (error) =>
    verdicts(
      verify(build, { plugin: { ...plugin, source } }, (order) =>
        order.do === 'build' ? { exit_code: 0, sha256: NEW, error: null } : { error },
      ),
    );
  assert.equal(judge(null), 'toolchain passed, digest passed, entry passed');
  assert.equal(judge(failure('plugin_trapped')), 'toolchain passed, digest passed, entry rejected');
});

test('performance: a native process is never compared', () => {
  const smoke = { command: 'notes.add', input: {} };
  const judge = (input) => verify(performance, input, () => null)[0];
  assert.equal(judge({ plugin: { ...plugin, smoke, runtime: 'native-process' }, before }).verdict, 'rejected');
  const { verdict, evidence } = judge({
    plugin: { ...plugin, smoke },
    before: { ...before, runtime: 'native-process' },
  });
  assert.deepEqual(
    [verdict, evidence],
    ['passed', 'nothing was compared: 1.0.0 is a native process, and uses no fuel'],
  );
});

function runSuite(cases, result, installError = null) {
  return verify(regression, {}, (request) => {
    if (request.get) return { cases };
    if (request.do === 'install') return { error: installError };
    return { sha256: NEW, output: null, error: null, files: {}, ...result(request) };
  });
}

const caseOf = (expect, name = 'case') => ({ name, command: 'notes.add', input: { n: 1 }, files: { a: 'x' }, expect });
const judge = (expect, result) => runSuite([caseOf(expect)], () => result)[0];

test('regression: a missing suite passes and says so, unless the contract demands one', () => {
  const [lenient] = verify(regression, {}, () => null);
  assert.equal(lenient.verdict, 'passed');
  assert.match(lenient.evidence, /no regression suite/);
  assert.equal(verdicts(verify(regression, { config: { require_suite: true } }, () => null)), 'suite rejected');
});

test('regression: a case runs with its command, input, files and answers', () => {
  const [state, services] = [{ kept: 'y' }, { forge: [{ status: 200 }] }];
  const output = { do: 'invoke', command: 'notes.add', input: { n: 1 }, files: { a: 'x' }, state, services };
  const checks = runSuite([{ ...caseOf({ output }), state, services }], (request) => ({ output: request }));
  assert.equal(verdicts(checks), 'case passed');
});

test('regression: output, error and files are each compared', () => {
  const error = failure('plugin_error', 'text is missing');
  for (const [expect, result, verdict] of [
    [{}, { output: 1 }, 'passed'],
    [{}, { error }, 'rejected'],
    [{ output: { a: 1, b: [{ c: 1, d: 2 }] } }, { output: { b: [{ d: 2, c: 1 }], a: 1 } }, 'passed'],
    [{ output: [1, 2] }, { output: [2, 1] }, 'rejected'],
    [{ output: null }, { output: 0 }, 'rejected'],
    [{ output: null }, { error }, 'rejected'],
    [{ error: 'plugin_error' }, { error }, 'passed'],
    [{ error: 'is missing' }, { error }, 'passed'],
    [{ error: 'plugin' }, { error }, 'rejected'],
    [{ error: 'is missing' }, {}, 'rejected'],
    [{ error: 'is missing' }, { error, sha256: null }, 'rejected'],
    [{ error: 'is missing', files: { a: 'x' } }, { error }, 'rejected'],
    [{ files: { a: 'x', constructor: null } }, { files: { a: 'x', other: 'y' } }, 'passed'],
    [{ files: { a: null } }, { files: { a: '' } }, 'rejected'],
    [{}, { error: failure('runtime_failed') }, 'error'],
    [{ error: 'broke' }, { error: failure('internal') }, 'error'],
  ]) {
    assert.equal(judge(expect, result).verdict, verdict, JSON.stringify([expect, result]));
  }
});

test('regression: evidence shows expected beside actual', () => {
  assert.deepEqual(judge({ output: [1] }, { output: [] }).evidence, { expected: [1], actual: [] });
  assert.deepEqual(judge({}, { error: failure('plugin_error') }).evidence, {
    expected: 'success',
    actual: { error: 'plugin_error: it broke' },
  });
  assert.deepEqual(judge({ files: { a: 'x', b: 'y' } }, { files: { a: 'x' } }).evidence, {
    expected: { files: { b: 'y' } },
    actual: { files: { b: null } },
  });
  const long = (word) => `${'.'.repeat(5000)}${word}${'.'.repeat(5000)}`;
  const { expected, actual } = judge({ output: long('left') }, { output: long('right') }).evidence;
  assert.match(expected, /^…\.+left\.+…$/);
  assert.match(actual, /^…\.+right\.+…$/);
});

test('regression: the report stays within the limits of size and nesting', () => {
  const files = Object.fromEntries(Array.from({ length: 10 }, (_, n) => [n, '語'.repeat(700)]));
  const cases = Array.from({ length: 1000 }, (_, n) => caseOf({ files }, `${n}`.padEnd(200)));
  const checks = runSuite(cases, () => ({}));
  assert.equal(checks.filter(({ verdict }) => verdict === 'rejected').length, 1000);
  assert.ok(Buffer.byteLength(JSON.stringify({ checks })) < LIMITS.report_bytes);
  const deep = JSON.parse('['.repeat(LIMITS.nesting_depth) + ']'.repeat(LIMITS.nesting_depth));
  assert.ok(!nestsDeeper({ checks: [judge({ output: 1 }, { output: deep })] }, LIMITS.nesting_depth));
});

test('regression: a candidate that does not install is rejected, unless the machine is at fault', () => {
  assert.equal(verdicts(runSuite([caseOf({})], null, failure('commands_differ'))), 'install rejected');
  assert.equal(verdicts(runSuite([caseOf({})], null, failure('runtime_failed'))), 'install error');
});

/** `faults` maps the number of an order, from 1, to an answer that is given instead of carrying it out. */
function rehearse(input, faults = {}) {
  const orders = [];
  let serving = null;
  const checks = verify(runtime, input, ({ do: order, subject }) => {
    if (orders.push(subject ?? order) in faults) return faults[orders.length];
    if (order === 'describe') return serving && { sha256: serving, error: null };
    serving = { candidate: NEW, predecessor: OLD }[subject] ?? null;
    return { error: null };
  });
  return { checks, orders: orders.join(' '), verdicts: verdicts(checks) };
}

const ALL_PASSED = 'predecessor passed, replace passed, rollback passed';

test('runtime: an upgrade rolls back to its predecessor, and a first install to nothing', () => {
  const [upgrade, first] = [rehearse({ before }), rehearse({})];
  assert.equal(upgrade.orders, 'predecessor describe candidate describe predecessor describe');
  assert.equal(first.orders, 'candidate describe remove describe');
  assert.deepEqual([upgrade.verdicts, first.verdicts], [ALL_PASSED, ALL_PASSED]);
});

test('runtime: each step that fails, or does not take, is caught', () => {
  const broken = { error: failure('plugin_trapped') };
  const ignored = { error: null };
  for (const [input, faults, last] of [
    [{ before }, { 1: ignored }, 'predecessor rejected'],
    [{ before }, { 1: { error: failure('runtime_failed') } }, 'predecessor error'],
    [{ before }, { 3: broken }, 'replace rejected'],
    [{ before }, { 3: ignored }, 'replace rejected'],
    [{ before }, { 4: { sha256: NEW, ...broken } }, 'replace rejected'],
    [{ before }, { 3: { error: failure('internal') } }, 'replace error'],
    [{ before }, { 5: broken }, 'rollback rejected'],
    [{ before }, { 5: ignored }, 'rollback rejected'],
    [{}, { 3: null }, 'rollback rejected'],
  ]) {
    assert.equal(verdicts(rehearse(input, faults).checks.slice(-1)), last, JSON.stringify(faults));
  }
});

test('runtime: a predecessor that no longer starts does not block its fix', () => {
  for (const step of [1, 2]) {
    const result = rehearse({ before }, { [step]: { error: failure('grant_too_narrow') } });
    assert.equal(result.verdicts, ALL_PASSED);
    assert.match(result.checks[0].evidence, /1\.0\.0 no longer starts.*grant_too_narrow/);
    assert.match(result.orders, /remove describe$/);
  }
});

test("the manual's example judges by size", async () => {
  const manual = readFileSync(new URL('../../docs/guides/writing-a-verifier.md', import.meta.url), 'utf8');
  const example = await import(`data:text/javascript,${encodeURIComponent(/```js\n(.*?)```/s.exec(manual)[1])}`);
  const judged = (size) => verdicts(verify(example, { config: { max_bytes: 100 } }, () => ({ size })));
  assert.deepEqual([judged(100), judged(101)], ['size passed', 'size rejected']);
});
