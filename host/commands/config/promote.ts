import { join } from 'node:path';
import { Clone } from '../../../adapters/git/clone.js';
import { short } from '../../../schemas/digest.js';
import { problemOf } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { promote } from '../../repo/authoring/promote.js';
import { runsOf } from '../../repo/fleet/served-history.js';
import type { CommonOptions } from '../command.js';
import { progress, printPlain } from '../output.js';

interface PromoteOptions extends CommonOptions {
  dir: string;
  from: string;
  to: string;
}

export async function run(id: string, options: PromoteOptions): Promise<void> {
  const { from, to, dir } = options;
  const { manifest, source_root, written, dropped, grant_lacks } = await promote(id, join(dir, from), join(dir, to));
  const ran = await new Clone(join(dir, from)).use(async (clone) => {
    await clone
      .fetch(LIMITS.git_idle_ms)
      .catch((error: unknown) => progress(`using the reports already here: ${problemOf(error).message}`));
    return runsOf(clone, source_root, manifest);
  });
  const what = `${id} ${manifest.version} (${short(manifest.sha256)})`;
  const runs = ran.map(({ station, reported_at, still_serving }) =>
    still_serving
      ? `${station} of ${from} serves these bytes.`
      : `${station} of ${from} served these bytes at ${reported_at}, but no longer does.`,
  );
  const lines = [
    written.length > 0 ? `Promoted ${what} from ${from} to ${to}. Review and commit:` : `${to} already has ${what}.`,
    ...written.map((file) => `  ${join(dir, to, file)}`),
    ...(runs.length > 0 ? runs : [`Warning: no station of ${from} is known to have run these bytes.`]),
    ...(dropped.length > 0 ? [`Warning: the manifest in ${to} lost what ${from} lacks: ${dropped.join(', ')}.`] : []),
    ...(grant_lacks.length > 0
      ? [`Warning: the grant in ${to} was left alone, and lacks ${grant_lacks.join(', ')}.`]
      : []),
  ];
  printPlain(
    options,
    { id, version: manifest.version, sha256: manifest.sha256, written, dropped, grant_lacks, ran },
    lines,
  );
}
