import { Ledger } from '../reconciler/ledger/ledger.js';
import { readStatus, withUnsent, type Status } from '../reconciler/report/status.js';
import { Registry } from '../station/registry/registry.js';
import { readHome, type Home } from './home.js';

/** It needs no owner, so it answers at once whatever else is going on. */
export function statusOf(home: Home): Status {
  return readHome(home, (store, { name }) => {
    const ledger = new Ledger(store);
    return withUnsent(readStatus(name, new Registry(store), ledger), ledger);
  });
}
