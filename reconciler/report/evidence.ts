import type { Check } from '../../schemas/documents.js';
import { clip } from '../../schemas/text.js';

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
