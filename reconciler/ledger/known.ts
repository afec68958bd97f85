import { StationError } from '../../schemas/errors.js';
import { Registry } from '../../station/registry/registry.js';
import type { Store } from '../../station/store/store.js';
import { pluginSubject } from '../plan/subject.js';
import { Ledger } from './ledger.js';

/** Whether the plugin serves or may be added to a run, or the ledger says why it does not serve. */
export function isKnown(store: Store, plugin: string): boolean {
  const registry = new Registry(store);
  return (
    !!(registry.serving(plugin) ?? registry.guestPolicy(plugin)) ||
    new Ledger(store).conditions.all().has(pluginSubject(plugin))
  );
}

export function requireKnown(store: Store, plugin: string): void {
  if (!isKnown(store, plugin)) throw new StationError('plugin_unknown', `the station knows no plugin ${plugin}`);
}
