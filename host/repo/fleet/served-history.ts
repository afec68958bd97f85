// Which stations of a stage really served an artifact. The config says only what they were asked to serve.
import type { Clone } from '../../../adapters/git/clone.js';
import { checkSignature } from '../../../adapters/git/signature.js';
import type { Manifest } from '../../../schemas/documents.js';
import { reportsOnBranch } from '../status-branch/read.js';

interface ServedOn {
  station: string;
  /** The time of the newest report in which the artifact was serving. */
  reported_at: string;
  still_serving: boolean;
}

export async function runsOf(clone: Clone, root: string, { id, sha256 }: Manifest): Promise<ServedOn[]> {
  const runs: ServedOn[] = [];
  for (const [station, ref] of await clone.statusRefs()) {
    let still_serving = true;
    for await (const { raw, stamp, status } of reportsOnBranch(clone, ref)) {
      const plugin = status.plugins.find((one) => one.id === id && one.sha256 === sha256);
      still_serving &&= plugin !== undefined && plugin.state !== 'degraded' && plugin.state !== 'revoked';
      if (plugin?.state !== 'ready' || status.config_root !== root) continue;
      if (!stamp || 'reason' in (await checkSignature(raw, [stamp.key]))) continue;
      runs.push({ station, reported_at: status.reported_at, still_serving });
      break;
    }
  }
  return runs;
}
