// Formats audits for a terminal. The caller escapes control characters.
import { short } from '../../../schemas/digest.js';
import { count } from '../../../schemas/text.js';
import type { PluginAudit, StationAudit } from '../../repo/audit/audit.js';
import type { Trace } from '../../repo/audit/invocation.js';
import type { Permission } from '../../repo/audit/origins.js';
import type { Verification } from '../../repo/audit/verify.js';
import { gatingLines } from '../gating-view.js';

function permissionLine({ permission, introduced }: Permission): string {
  if (!introduced) return `    may use ${permission}: this clone does not show since when`;
  const { commit, or_earlier, author, at, subject } = introduced;
  const when = or_earlier ? ' or earlier (the clone is shallow)' : ` by ${author}, ${at}: ${subject}`;
  return `    may use ${permission}: since ${short(commit)}${when}`;
}

function authorityLines({ permissions, admitted }: Pick<PluginAudit, 'permissions' | 'admitted'>): string[] {
  const reports = admitted?.reports.map(
    ({ verifier, verdict, checks }) =>
      `    let in by ${verifier.id} ${verifier.version}: ${verdict}, ${count(checks.length, 'check')} (status commit ${short(admitted.status_commit)})`,
  );
  return [...permissions.map(permissionLine), ...(reports ?? ['    the reports that let it in were not found'])];
}

function pluginLines(plugin: PluginAudit): string[] {
  const { id, state, version, sha256, generation, reason } = plugin;
  const why = reason ? [`    ${reason}`] : [];
  if (!sha256) return [`  ${id}: ${state}, nothing served`, ...why];
  return [
    `  ${id} ${version}: ${state}, generation ${generation}, sha256 ${short(sha256)}`,
    ...why,
    ...authorityLines(plugin),
  ];
}

export function auditLines({ station, report, gap, plugins, history }: StationAudit): string[] {
  if (!report) return gap ? [] : [`${station} had not reported`];
  const changes = history.flatMap(({ at, commit, changes }) =>
    changes.toReversed().map((change) => `    ${at}  ${short(commit ?? '-')}  ${change}`),
  );
  return [
    `${station} was ${report.state} at ${short(report.commit ?? 'no commit')}, as reported at ${report.reported_at}`,
    ...(plugins.length > 0 ? plugins.flatMap(pluginLines) : ['  nothing served']),
    ...(changes.length > 0 ? ['  History, newest first:', ...changes] : []),
  ];
}

export function verificationLines({ station, commits, keys, last_reported_at, faults, notes }: Verification): string[] {
  const verdict = faults.length > 0 ? count(faults.length, 'fault') : 'no gap or edit';
  return [
    `${station}: ${verdict} in ${count(commits, 'status commit')}, up to ${last_reported_at ?? 'no report'}`,
    ...keys.map((key) => `  key ${key}`),
    ...[...faults, ...notes].map(({ kind, status_commit, message }) => `  ${kind}: ${short(status_commit)} ${message}`),
  ];
}

export function traceLines(trace: Trace): string[] {
  const {
    id,
    command,
    state,
    caller,
    started_at,
    plugin,
    generation,
    sha256,
    policy_revision,
    commit,
    effects,
    error,
  } = trace.invocation;
  return [
    `${id}: ${command} ${state} on ${trace.station}, called by ${caller} at ${started_at}`,
    ...(error ? [`    ${error.code}: ${error.message}`] : []),
    ...gatingLines(trace.invocation).map((line) => `    ${line}`),
    ...effects.map(({ kind, target, outcome }) => `    ${kind} ${target}: ${outcome}`),
    `  ${plugin} ${trace.manifest?.version ?? '(no longer kept)'}: generation ${generation}, sha256 ${short(sha256)}, from ${short(commit)}`,
    `    policy revision ${policy_revision ?? 'none'}: ${trace.grant?.capabilities.join(', ') || 'no capability on record'}`,
    ...authorityLines(trace),
  ];
}
