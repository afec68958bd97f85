import { realmOf } from '../../schemas/callers.js';
import type { StationDocument } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import { uiAccessOf } from '../../schemas/ui-access.js';
import type { Ledger } from '../ledger/ledger.js';
import { uiAccessAfter } from '../narrow/ui-access.js';

/**
 * Gives the roles on the web page that `station` names, less those that operators have removed behind a held commit. In a pause it
 * only notes that they wait.
 */
export function applyUiAccess(ledger: Ledger, station: StationDocument, paused: boolean): void {
  const { uiAccess, uiAccessWaits, userRealm, withheld } = ledger;
  const steps = Object.values(withheld.get() ?? {}).map(({ ui }) => ui);
  const access = steps.reduce(uiAccessAfter, uiAccessOf(station));
  const isNew = !same(access, uiAccess.get() ?? null);
  if (isNew && paused) return uiAccessWaits.set(true);
  if (uiAccessWaits.get()) uiAccessWaits.clear();
  if (!isNew) return;
  uiAccess.set(access);
  const [realm, last] = [access && realmOf(access.identity), userRealm.get()];
  if (realm && realm !== last?.realm) userRealm.set({ realm, since: last ? new Date().toISOString() : null });
}
