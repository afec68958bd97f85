// Everything that a command can ask of a home's owner. Arguments and results are plain data.
import type { Watch } from '../../reconciler/gate/gate.js';
import type { Signature } from '../../reconciler/ledger/decision.js';
import type { PassReport } from '../../reconciler/reconciler.js';
import type { Request } from '../../station/invoke/invoker.js';
import type { Invocation } from '../../station/invoke/records.js';
import type { Owner } from '../owner.js';

export interface Operations {
  reconcile(request: object, watch: Watch): Promise<PassReport>;
  accept(request: Signature & { commit: string }, watch: Watch): Promise<PassReport>;
  retry(request: Signature & { plugin: string | null }, watch: Watch): Promise<PassReport>;
  invoke(request: Omit<Request, 'signal'>, watch: Watch): Promise<Invocation>;
}

export function operationsOf(owner: Owner): Operations {
  const reconcile = async (_request: object, watch: Watch): Promise<PassReport> =>
    (await owner.reconciler()).reconcile(watch);
  return {
    reconcile,
    async accept({ commit, ...signature }, watch) {
      await (await owner.reconciler()).accept(commit, signature);
      return reconcile({}, watch);
    },
    async retry({ plugin, ...signature }, watch) {
      (await owner.reconciler()).retry(plugin, signature);
      return reconcile({}, watch);
    },
    invoke: (request, { signal }) => owner.station.invoke({ ...request, signal }),
  };
}
