// What the database holds about environments. This has its own file, so that reading the status does not load the resolver.
import { hashOf } from '../../schemas/digest.js';
import type { Environment, Manifest } from '../../schemas/documents.js';
import { membersOf } from '../../schemas/guards.js';
import type { Json } from '../../schemas/json.js';
import type { Store } from '../store/store.js';

export function readEnvironments(store: Store): Map<string, Environment> {
  return store.map('SELECT json_array(id, json(document)) FROM environments ORDER BY id');
}

/** What a plugin's `resolve` is given in this environment. */
export const sectionOf = ({ config }: Environment, plugin: string): Json =>
  Object.hasOwn(config, plugin) ? (config[plugin] ?? null) : {};

export const answerKey = ({ sha256, runtime }: Manifest, section: Json): string => hashOf([sha256, runtime, section]);

export const storedAnswer = (store: Store, key: string): Json | undefined =>
  store.parsed<Json>('SELECT answer FROM contributions WHERE key = ?', key)[0];

/** The ids of those environments to which these bytes contribute a tool gate. */
export function gatedEnvironments(store: Store, environments: Map<string, Environment>, manifest: Manifest): string[] {
  const isGated = (environment: Environment): boolean => {
    const { tool_gates } = membersOf(storedAnswer(store, answerKey(manifest, sectionOf(environment, manifest.id))));
    return Array.isArray(tool_gates) && tool_gates.length > 0;
  };
  return [...environments.values()]
    .filter((environment) => environment.plugins.includes(manifest.id) && isGated(environment))
    .map(({ id }) => id);
}
