import type { Check } from '../../schemas/documents.js';
import { mapping } from '../../schemas/guards.js';
import type { Json } from '../../schemas/json.js';
import { clip } from '../../schemas/text.js';
import type { FailedCheck } from '../verify/report.js';

/** A check's evidence as short lines for people: one for each key of an object, so expected stands beside actual. */
export function evidenceLines({ evidence }: Check): string[] {
  if (evidence === undefined) return [];
  if (typeof evidence === 'string') return [clip(evidence, 300)];
  if (typeof evidence !== 'object' || evidence === null || Array.isArray(evidence))
    return [clip(JSON.stringify(evidence), 300)];
  const entries = Object.entries(evidence).slice(0, 8);
  const width = Math.min(20, Math.max(...entries.map(([key]) => key.length + 1)));
  return entries.map(([key, value]) => clip(`${`${key}:`.padEnd(width)} ${JSON.stringify(value)}`, 300));
}

const BRIEF_CHECKS = 3;

/** The first failed checks, with little enough evidence to be kept in the log. */
export function briefChecks(checks: FailedCheck[]): FailedCheck[] {
  const brief = (value: Json): string => clip(typeof value === 'string' ? value : JSON.stringify(value), 300);
  return checks.slice(0, BRIEF_CHECKS).map(({ evidence, ...check }) => {
    if (!mapping(evidence)) return { ...check, evidence: evidence === undefined ? evidence : brief(evidence) };
    const members = Object.entries(evidence).slice(0, 8);
    return { ...check, evidence: Object.fromEntries(members.map(([key, value]) => [clip(key, 80), brief(value)])) };
  });
}
