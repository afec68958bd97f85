// Everything that a command can ask of a home's owner. Arguments and results are plain data.
import type { Watch } from '../../reconciler/gate/gate.js';
import type { Signature } from '../../reconciler/ledger/decision.js';
import { Levers } from '../../reconciler/levers.js';
import type { PassReport } from '../../reconciler/reconciler.js';
import { problemOf } from '../../schemas/errors.js';
import type { Waiting } from '../../station/environment/approvals.js';
import type { Request } from '../../station/invoke/invoker.js';
import type { Invocation } from '../../station/invoke/records.js';
import type { ForgeRequest, ForgeSetting } from '../forge/announcer.js';
import { mcpOperations, type McpOperations } from '../mcp/operations.js';
import type { Owner } from '../owner.js';
import { runOperations, type RunOperations } from '../runs/operations.js';
import { upkeepOperations, type UpkeepOperations } from '../upkeep/operations.js';
import { workspaceOperations, type WorkspaceOperations } from '../workspaces/operations.js';

export interface Operations extends McpOperations, RunOperations, WorkspaceOperations, UpkeepOperations {
  /** With `detach` it answers as soon as the call is recorded. */
  invoke(request: Omit<Request, 'signal'> & { detach?: boolean }, watch: Watch): Promise<Invocation>;
  cancel(request: Signature & { id: string }): Promise<void>;
  reconcile(request: object, watch: Watch): Promise<PassReport>;
  accept(request: Signature & { commit: string }, watch: Watch): Promise<PassReport>;
  retry(request: Signature & { plugin: string | null }, watch: Watch): Promise<PassReport>;
  revoke(request: Signature & { plugin: string }): Promise<{ calls_ended: number }>;
  restore(request: Signature & { plugin: string }): Promise<void>;
  suspend(request: Signature): Promise<void>;
  resume(request: Signature): Promise<void>;
  forge_set(request: ForgeRequest): Promise<ForgeSetting>;
  forge_unset(request: object): Promise<void>;
  approvals(request: object): Promise<Waiting[]>;
  decide(request: Signature & { lever: 'approve' | 'deny'; id: string }): Promise<void>;
}

export function operationsOf(owner: Owner): Operations {
  const { station, passes, events } = owner;
  const levers = new Levers(station, owner.ledger, (lever) => events.emit('lever', lever));
  /** These levers need no git. A daemon reports them at once; otherwise the next pass does. */
  const pulled = <Result>(result: Result): Result => {
    events.emit('news');
    return result;
  };
  /** Whoever asks for a pass also hears if the forge was not told of it. */
  const pass = async (watch: Watch): Promise<PassReport> => {
    const report = await passes.request(watch);
    const fault = await owner.announcer.settled();
    if (fault) {
      const { code, message } = problemOf(fault);
      watch.progress(`warning[${code}]: the commit status was not set, and the next pass tries again: ${message}`);
    }
    return report;
  };

  return {
    ...workspaceOperations(owner),
    ...upkeepOperations(owner),
    ...mcpOperations(owner),
    ...runOperations(owner),
    async invoke({ detach, ...request }, { signal }) {
      const { invocation, ended } = await station.invoker.begin({ ...request, signal });
      ended.then(
        (over) => events.emit('invocation', over),
        (error: unknown) => events.emit('fault', error),
      );
      return detach ? invocation : ended;
    },
    cancel: async ({ id, ...signature }) => pulled(await levers.cancel(id, signature)),
    reconcile: (_request, watch) => pass(watch),
    async accept({ commit, ...signature }, watch) {
      await passes.between(async () => (await owner.reconciler()).accept(commit, signature));
      return pass(watch);
    },
    async retry({ plugin, ...signature }, watch) {
      await passes.between(async () => levers.retry(plugin, signature));
      return pass(watch);
    },
    revoke: async ({ plugin, ...signature }) => pulled({ calls_ended: await levers.revoke(plugin, signature) }),
    restore: async ({ plugin, ...signature }) => pulled(levers.restore(plugin, signature)),
    suspend: async (signature) => pulled(levers.suspend(signature)),
    approvals: async () => station.approvals.list(),
    decide: async ({ lever, id, ...signature }) => pulled(levers.decide(lever, id, signature)),
    resume: async (signature) => pulled(levers.resume(signature)),
    forge_set: async (request) => owner.announcer.set(request),
    forge_unset: async () => owner.announcer.unset(),
  };
}
