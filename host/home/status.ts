import { Ledger } from '../../reconciler/ledger/ledger.js';
import { readStatus, withUnsent, type Status } from '../../reconciler/report/status.js';
import { readHome, type Home } from './home.js';

/** It needs no owner, so it answers at once whatever else is going on. */
export function statusOf(home: Home): Status {
  return readHome(home, (store, { name }) => withUnsent(readStatus(name, store), new Ledger(store)));
}
