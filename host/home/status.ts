import { Ledger } from '../../reconciler/ledger/ledger.js';
import { readStatus, withUnsent, type Status } from '../../reconciler/report/status.js';
import { readHome, type Home } from './home.js';

/** Reads the database directly, so it never waits for the home's owner. */
export function statusOf(home: Home): Status {
  return readHome(home, (store, { name }) => withUnsent(readStatus(name, store), new Ledger(store)));
}
