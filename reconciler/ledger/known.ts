import { StationError } from '../../schemas/errors.js';
import { Registry } from '../../station/registry/registry.js';
import type { Store } from '../../station/store/store.js';
import { pluginSubject } from '../plan/subject.js';
import { Ledger } from './ledger.js';

/** Whether the plugin serves, or the ledger says why it does not. */
export function isKnown(store: Store, plugin: string): boolean {
  return !!new Registry(store).serving(plugin) || new Ledger(store).conditions.all().has(pluginSubject(plugin));
}

export function requireKnown(store: Store, plugin: string): void {
  if (!isKnown(store, plugin)) throw new StationError('plugin_unknown', `the station knows no plugin ${plugin}`);
}
