// Environments in a plan. They have no judges: what they must pass is the resolver.
import type { Environment } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';

export interface EnvironmentChange {
  id: string;
  before: Environment | null;
  after: Environment | null;
}

export function environmentChanges(
  wanted: Map<string, Environment>,
  serving: Map<string, Environment>,
): EnvironmentChange[] {
  return [...new Set([...wanted.keys(), ...serving.keys()])]
    .sort()
    .map((id) => ({ id, before: serving.get(id) ?? null, after: wanted.get(id) ?? null }))
    .filter(({ before, after }) => !same(before, after));
}
