// E4. Hooks return data, and the kernel commits it: all of one hook's reaction, or none of it.
import { problem } from '../../schemas/errors.js';
import type { RunFact } from '../../schemas/run.js';
import type { Live } from '../environment/environments.js';
import type { HookResult } from '../environment/tool-call.js';

export function factsOf(live: Live, results: HookResult[]): RunFact[] {
  return results.flatMap((result): RunFact[] => {
    const { plugin } = result;
    if ('error' in result) return [{ type: 'hook_failed', plugin, error: result.error }];
    const { notes, state, actions, live_version } = result.reaction;
    const declared = live.members.find(({ member }) => member.manifest.id === plugin)?.contributions;
    const stray =
      Object.keys(state).find((key) => !declared?.state_keys.includes(key)) ??
      actions.find(({ kind }) => !declared?.action_kinds.includes(kind))?.kind;
    if (stray !== undefined) {
      const error = problem('bound_exceeded', `${plugin} used ${stray}, which its resolve did not declare`);
      return [{ type: 'hook_failed', plugin, error }];
    }
    return [
      ...Object.entries(state).map(([key, value]): RunFact => ({ type: 'state', plugin, key, value })),
      ...actions.map(({ kind, data }): RunFact => ({ type: 'action', plugin, kind, data })),
      ...notes.map((text): RunFact => ({ type: 'note', plugin, text })),
      ...(live_version === undefined ? [] : [{ type: 'live_version', plugin, version: live_version } as const]),
    ];
  });
}
