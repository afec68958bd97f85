// R7 as a property: a sound case opens the gate, and breaking any one clause of it closes the gate.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { decide } from '../../dist/reconciler/gate/decide.js';
import { freeze } from '../../dist/reconciler/plan/proposal.js';

const hex = (seed) => String(seed).repeat(64).slice(0, 64);

function judgesOf(name, size) {
  const verifiers = Array.from({ length: size }, (_, index) => ({
    id: `v${index}`,
    version: '1',
    runtime: 'javascript',
    sha256: hex(index),
    supports: [name],
  }));
  const required_verifiers = verifiers.map(({ id, version }) => ({ id, version, config: {} }));
  return { hash: name, contract: { id: name, target_kinds: ['tool'], required_verifiers }, verifiers, suite: null };
}

function preparedOf({ verifiers, earlier, serves, rollback }, index) {
  const plugin = `p${index}`;
  const manifest = { id: plugin, version: '2', sha256: hex(7), target_kind: 'tool', claims: [] };
  const grant = { plugin, capabilities: [] };
  return {
    plugin,
    manifest,
    grant,
    before: serves
      ? { generation: 1, policy_revision: 1, manifest: { ...manifest, version: '1' }, grant: { ...grant } }
      : null,
    judges: judgesOf('head', verifiers),
    earlier: earlier > 0 && !rollback ? { commit: hex(1), judges: judgesOf('earlier', earlier) } : null,
    approved_in: rollback ? hex(9) : null,
    receipt: { sha256: manifest.sha256, source: null },
  };
}

const judgeSets = (prepared) => [prepared.judges, ...(prepared.earlier ? [prepared.earlier.judges] : [])];

/** `spoil` runs before the freeze, so that the hash and the reports stay right and only its clause is broken. */
function build(shapes, picks, spoil = () => {}) {
  const pick = (list, which) => list[picks[which] % list.length];
  const preparedChanges = shapes.map(preparedOf);
  const prepared = pick(preparedChanges, 0);
  const judges = pick(judgeSets(prepared), 1);
  const verifier = pick(judges.verifiers, 2);
  spoil({ prepared, judges, verifier });
  const proposal = freeze({ preparedChanges, removals: [], environments: [] });
  const reports = preparedChanges.flatMap((one) =>
    judgeSets(one).flatMap(({ hash, verifiers }) =>
      verifiers.map(({ id, version, sha256 }) => ({
        plugin: one.plugin,
        judges: hash,
        verifier: { id, version, sha256 },
        proposal_hash: one.approved_in ?? proposal.hash,
        verdict: 'passed',
        error: null,
        checks: [
          { id: 'a', required: true, verdict: 'passed' },
          { id: 'b', required: true, verdict: 'passed' },
          { id: 'advice', required: false, verdict: picks[3] % 2 ? 'passed' : 'rejected' },
        ],
      })),
    ),
  );
  const report = reports.find(
    (one) => one.plugin === prepared.plugin && one.judges === judges.hash && one.verifier.id === verifier.id,
  );
  const serving = new Map(preparedChanges.map(({ plugin, before }) => [plugin, structuredClone(before) ?? undefined]));
  return { proposal, reports, serving, prepared, judges, verifier, report };
}

const objections = ({ proposal, reports, serving }) => decide(proposal, reports, (plugin) => serving.get(plugin));

const BEFORE_FREEZING = {
  'the contract does not list the target kind': [
    'target_kind_unlisted',
    ({ judges }) => (judges.contract.target_kinds = ['other']),
  ],
  'a verifier does not support the contract': [
    'contract_unsupported',
    ({ verifier }) => (verifier.supports = ['other']),
  ],
  'no verifier applies': [
    'no_verifier_applies',
    ({ judges }) => judges.contract.required_verifiers.forEach((one) => (one.when_claimed = 'x')),
  ],
};

const AFTER_FREEZING = {
  'the manifest changed': ['proposal_changed', ({ prepared }) => (prepared.manifest.version = '3')],
  'the grant changed': ['proposal_changed', ({ prepared }) => prepared.grant.capabilities.push('workspace-write')],
  'the digest changed': ['proposal_changed', ({ prepared }) => (prepared.receipt.sha256 = hex(8))],
  'the source changed': ['proposal_changed', ({ prepared }) => (prepared.receipt.source = { sha256: hex(8) })],
  'a judge changed': ['proposal_changed', ({ verifier }) => (verifier.config = { lax: true })],
  'the suite changed': ['proposal_changed', ({ judges }) => (judges.suite = { cases: [] })],
  'the before snapshot changed': ['proposal_changed', ({ prepared }) => (prepared.before = { generation: 9 })],
  'a report is missing': ['report_mismatch', ({ reports, report }) => reports.splice(reports.indexOf(report), 1)],
  'a report is repeated': ['report_mismatch', ({ reports, report }) => reports.push({ ...report })],
  'a report has another id': ['report_mismatch', ({ report }) => (report.verifier.id = 'other')],
  'a report has another version': ['report_mismatch', ({ report }) => (report.verifier.version = '2')],
  'a report has another digest': ['report_mismatch', ({ report }) => (report.verifier.sha256 = hex(8))],
  'a report is on another proposal': ['report_mismatch', ({ report }) => (report.proposal_hash = hex(8))],
  'a report is on another plugin': ['report_mismatch', ({ report }) => (report.plugin = 'other')],
  'a report is from other judges': ['report_mismatch', ({ report }) => (report.judges = 'other')],
  'a stray report is an error': [
    'report_mismatch',
    ({ reports, report }) => reports.push({ ...report, judges: 'other', checks: [] }),
  ],
  'a report has no checks': ['verifier_failed', ({ report }) => (report.checks = [])],
  'a report has no required check': ['verifier_failed', ({ report }) => report.checks.splice(0, 2)],
  'a required check rejects': ['verifier_rejected', ({ report }) => (report.checks[1].verdict = 'rejected')],
  'a required check is an error': ['verifier_failed', ({ report }) => (report.checks[1].verdict = 'error')],
  'a required check did not run': ['verifier_failed', ({ report }) => (report.checks[1].verdict = 'not_run')],
  'an optional check is an error': ['verifier_failed', ({ report }) => (report.checks[2].verdict = 'error')],
  'an optional check did not run': ['verifier_failed', ({ report }) => (report.checks[2].verdict = 'not_run')],
  'a verifier timed out': ['verifier_failed', ({ report }) => (report.error = { code: 'timed_out', message: 'late' })],
  'the station changed': [
    'snapshot_changed',
    ({ serving, prepared }) => serving.set(prepared.plugin, { ...prepared.before, policy_revision: 2 }),
  ],
};

const shape = fc.record({
  verifiers: fc.integer({ min: 1, max: 4 }),
  earlier: fc.nat(2),
  serves: fc.boolean(),
  rollback: fc.boolean(),
});
const cases = [fc.array(shape, { minLength: 1, maxLength: 4 }), fc.array(fc.nat(11), { minLength: 4, maxLength: 4 })];

function closes(code, spoiled) {
  const check = (shapes, picks) => {
    assert.equal(objections(build(shapes, picks)).size, 0, 'the control opens the gate');
    const broken = spoiled(shapes, picks);
    const found = objections(broken).get(`plugin:${broken.prepared.plugin}`)?.code;
    assert.ok(
      found === code || (found === 'self_judged' && broken.judges.hash === 'earlier'),
      `expected ${code}, got ${found}`,
    );
  };
  fc.assert(fc.property(...cases, check), { seed: 7, numRuns: 40 });
}

for (const [clause, [code, spoil]] of Object.entries(BEFORE_FREEZING)) {
  test(`the gate closes when ${clause}`, () => closes(code, (shapes, picks) => build(shapes, picks, spoil)));
}

for (const [clause, [code, spoil]] of Object.entries(AFTER_FREEZING)) {
  test(`the gate closes when ${clause}`, () =>
    closes(code, (shapes, picks) => {
      const sound = build(shapes, picks);
      spoil(sound);
      return sound;
    }));
}
