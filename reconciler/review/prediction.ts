// What a station that serves the base would plan for a change. The reconciler's own code does the work, in a disposable station.
import { same } from '../../schemas/json.js';
import { DisposableStation } from '../../station/disposable.js';
import type { ExecutionPorts } from '../../station/ports/ports.js';
import type { Head } from '../gate/context.js';
import { Ledger } from '../ledger/ledger.js';
import type { Config, GrantsRead } from '../load/config.js';
import { readSource } from '../load/source.js';
import { narrowAuthority } from '../narrow/apply.js';
import { narrowGrant } from '../narrow/fields.js';
import { judgesOf } from '../plan/judges.js';
import { type Batch, plan } from '../plan/plan.js';

export interface Prediction {
  station: DisposableStation;
  ledger: Ledger;
  base: Head | undefined;
  head: Head;
  /** The proposals that the change itself causes. */
  batches: Batch[];
  /** The plugins whose grant narrows at once (R4), and whose change needs nothing more. */
  narrowed: Set<string>;
}

/** Whether the plugin's manifest, grant and judges differ between two configs. */
export function touched(
  id: string,
  before: Config | undefined,
  after: Config,
): Record<'manifest' | 'grant' | 'judges', boolean> {
  return {
    manifest: !same(before?.plugins.get(id), after.plugins.get(id)),
    grant: !same(before?.grants.get(id), after.grants.get(id)),
    judges: before !== undefined && judgesOf(before, id).hash !== judgesOf(after, id).hash,
  };
}

export function isTouched(id: string, before: Config | undefined, after: Config): boolean {
  return Object.values(touched(id, before, after)).includes(true);
}

/** Makes the base serve, as if it had passed. Only the sources of plugins that the change touches are read. */
async function serveBase(
  station: DisposableStation,
  ledger: Ledger,
  { config, commit, tree }: Head,
  after: Config,
): Promise<void> {
  for (const [id, environment] of config.environments) station.environments.set(id, environment);
  for (const [plugin, manifest] of config.plugins) {
    const grant = config.grants.get(plugin);
    if (!grant || manifest.commands.some((command) => station.registry.owner(command))) continue;
    const { artifact, sha256, source = null } = manifest;
    const folder =
      source && isTouched(plugin, config, after) ? await readSource(tree, source.path).catch(() => null) : null;
    const source_files = folder ? Object.fromEntries(folder.files.map((file) => [file.path, file.sha256])) : undefined;
    const receipt = { commit, artifact, blob: null, sha256, size: 0, source, source_files };
    station.publish(manifest, grant, { api_version: 1, commands: [] }, receipt);
    ledger.verdicts.approve({ plugin, manifest, grant, receipt, judges: judgesOf(config, plugin) }, commit, []);
  }
  ledger.history.advance(commit, config, () => [commit]);
}

/** R6. Everything since the base counts as one commit. The station lasts until `use` has ended. */
export async function withPrediction<Result>(
  ports: ExecutionPorts,
  base: Head | undefined,
  head: Head,
  grants: GrantsRead,
  use: (prediction: Prediction) => Result | Promise<Result>,
): Promise<Result> {
  const { config, commit } = head;
  const station = new DisposableStation(ports);
  try {
    const { registry } = station;
    const ledger = new Ledger(station.store);
    if (base) await serveBase(station, ledger, base, config);
    narrowAuthority({ station, ledger }, grants, commit);
    ledger.history.advance(commit, config, () => [commit]);
    const isChanged = (plugin: string): boolean =>
      isTouched(plugin, base?.config, config) && !config.invalid.has(plugin);
    const batches = plan(config, station, ledger.memory(registry))
      .map((batch) => ({ ...batch, changes: batch.changes.filter(({ plugin }) => isChanged(plugin)) }))
      .filter(
        ({ changes, environments, invalid }) =>
          changes.length + environments.length > 0 ||
          invalid.some(({ plugin }) => touched(plugin, base?.config, config).grant),
      );
    const narrowed = [...config.plugins.keys(), ...config.invalid.keys()].filter((plugin) => {
      const { manifest, grant, judges } = touched(plugin, base?.config, config);
      const written = config.grants.get(plugin);
      const held = registry.currentGrant(plugin) ?? base?.config.grants.get(plugin);
      const runtime = config.plugins.get(plugin)?.runtime ?? 'javascript';
      return (
        grant && !manifest && (!written || (!judges && held && same(narrowGrant(held, [written], runtime), written)))
      );
    });
    return await use({ station, ledger, base, head, batches, narrowed: new Set(narrowed) });
  } finally {
    station.store.close();
  }
}
