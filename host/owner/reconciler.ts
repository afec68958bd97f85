import { downloads } from '../../adapters/artifacts/downloads.js';
import { publicKeyText } from '../../adapters/git/ssh-signature.js';
import type { Ledger } from '../../reconciler/ledger/ledger.js';
import { Loader } from '../../reconciler/load/load.js';
import { Reconciler } from '../../reconciler/reconciler.js';
import { toolchainBuilds } from '../../reconciler/verify/toolchain.js';
import type { Station } from '../../station/station.js';
import type { Following, Home } from '../home/home.js';
import { stationKey } from '../home/key.js';
import { sourceOf, statusBranchOf } from '../home/remote.js';
import { parsedFilesIn } from './parsed-files.js';

/** The reconciler of a home, put together with the adapters. */
export function reconcilerOf({
  home,
  following,
  station,
  ledger,
}: {
  home: Home;
  following: Following;
  station: Station;
  ledger: Ledger;
}): Reconciler {
  return new Reconciler({
    name: following.name,
    station,
    ledger,
    downloads,
    source: sourceOf(home, following),
    statusBranch: statusBranchOf(home, following, ledger.incarnation.get()),
    ownKey: publicKeyText(stationKey(home)),
    loader: new Loader(parsedFilesIn(home, following.path)),
    build: toolchainBuilds(station.ports),
  });
}
