// Compares a working tree with its base, for `station plan` and `station verify`.
import { downloads } from '../../../adapters/artifacts/downloads.js';
import { checkoutAt } from '../../../adapters/git/clone.js';
import { directoryTree } from '../../../adapters/git/directory.js';
import type { PassContext } from '../../../reconciler/gate/context.js';
import { Loader } from '../../../reconciler/load/load.js';
import { withPrediction } from '../../../reconciler/review/prediction.js';
import { type Review, review } from '../../../reconciler/review/review.js';
import { type GateResult, verifyPrediction } from '../../../reconciler/review/verify-prediction.js';
import { toolchainBuilds } from '../../../reconciler/verify/toolchain.js';
import type { Problem } from '../../../schemas/errors.js';
import { same } from '../../../schemas/json.js';
import { withPorts } from '../../ports.js';
import { newlyUnusableKeys } from '../authoring/signer-keys.js';
import { committedBase, standingIn } from './base.js';
import { gatherFacts } from './facts.js';
import { reportedBase } from './reported.js';

interface Comparison {
  plan: Review;
  /** Runs the real gate on the change. */
  runGate(emit: PassContext['emit']): Promise<GateResult[]>;
}

/** The problems, if the working tree's config is invalid. */
export type Compared = Comparison | { problems: Problem[] };

/** `station` compares with what that station reported. */
export function withComparison<Used>(
  dir: string,
  { base: ref, station }: { base?: string; station?: string },
  use: (compared: Compared) => Promise<Used>,
): Promise<Used> {
  return checkoutAt(dir).use(async (checkout) => {
    const tree = await directoryTree(dir);
    // One loader reads both sides, so that git is asked only for the files that differ.
    const loader = new Loader();
    const { applicable: config, problems, grants } = await loader.load(tree);
    if (!config) return use({ problems });

    const baseline = await (station === undefined
      ? committedBase(checkout, loader, ref)
      : reportedBase(checkout, loader, station));
    // R1. A builder's invalid manifest that is already in the base stops only its own plugin, and so no other change.
    for (const [plugin, { content_ids }] of config.invalid)
      if (!same(content_ids, baseline.before?.config.invalid.get(plugin)?.content_ids)) return use({ problems });
    const unusable = await newlyUnusableKeys(baseline.before?.config, config);
    if (unusable.length > 0) return use({ problems: unusable });
    const after = {
      commit: 'working-tree',
      tree,
      config: standingIn(config, baseline.before?.config.plugins),
      downloads,
    };
    return withPorts((ports) =>
      withPrediction(ports, baseline.before, after, grants, async (prediction) =>
        use({
          plan: review(baseline.base, prediction, await gatherFacts(ports.runtimes, checkout, loader, baseline, after)),
          runGate: (emit) =>
            verifyPrediction(prediction, toolchainBuilds(ports), { signal: new AbortController().signal, emit }),
        }),
      ),
    );
  });
}
