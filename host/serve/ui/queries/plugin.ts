// One plugin: what it may do, and who vouched for it.
import { Ledger } from '../../../../reconciler/ledger/ledger.js';
import type { PluginStatus } from '../../../../reconciler/report/status.js';
import { grantFindings } from '../../../../reconciler/review/authority.js';
import type { Report } from '../../../../reconciler/verify/report.js';
import { givesCommand, type Manifest, routedCommands } from '../../../../schemas/documents.js';
import { StationError } from '../../../../schemas/errors.js';
import { type CallLimits, LIMITS, limitsFor } from '../../../../schemas/limits.js';
import { clip } from '../../../../schemas/text.js';
import { gatedEnvironments, readEnvironments } from '../../../../station/environment/stored.js';
import { type GenerationSummary, Registry, type Serving } from '../../../../station/registry/registry.js';
import { type Home, readHome } from '../../../home/home.js';
import { type AtVersion, statusAt } from './status.js';

interface Served extends Pick<Manifest, 'runtime' | 'package' | 'url' | 'artifact'> {
  has_view: boolean;
  commands: { name: string; description: string | undefined; granted: boolean }[];
  /** What its grant gives, in the words of `station plan`. */
  authority: string[];
  limits: CallLimits;
}

export interface PluginDetail {
  status: PluginStatus;
  served: Served | undefined;
  /** Whether an operator has revoked it on this station, so that `restore` would lift that. */
  is_revoked_here: boolean;
  environments: string[];
  /** Those in which it is a tool gate. */
  gated: string[];
  generations: GenerationSummary[];
  /** The reports on the bytes that serve, and those on the change that stands rejected. */
  reports: Record<'serving' | 'rejected', Report[]>;
}

function servedOf(registry: Registry, { manifest, grant, generation }: Serving): Served {
  const { id, runtime, url, artifact } = manifest;
  const descriptions = new Map(registry.description(id, generation).commands.map((one) => [one.name, one.description]));
  const documents = {
    plugins: new Map([[id, manifest]]),
    grants: new Map([[id, grant]]),
    services: new Map(grant.service_documents?.map((service) => [service.id, service])),
  };
  const given = grantFindings(id, undefined, documents).filter(
    ({ effect, field }) => effect !== 'loses' && !/^$|^commands$|^limits\b/.test(field),
  );
  return {
    runtime,
    package: manifest.package,
    url,
    artifact,
    has_view: manifest.view !== undefined,
    commands: routedCommands(manifest).map((name) => ({
      name,
      description: descriptions.get(name),
      granted: !grant.disabled && givesCommand(grant, name),
    })),
    authority: given.map(({ text }) => text),
    limits: limitsFor(runtime, grant.limits),
  };
}

export function plugin(home: Home, { id, ...at }: AtVersion & { id: string }): PluginDetail {
  const { plugins, environments } = statusAt(home, at);
  const status = plugins.find((one) => one.id === id);
  if (!status)
    throw new StationError('plugin_unknown', `the station has no plugin ${clip(id, 200)}`, {
      hint: 'if it was removed, the history says when',
    });
  return readHome(home, (store) => {
    const [registry, { verdicts }] = [new Registry(store), new Ledger(store)];
    const serving = registry.serving(id);
    const [rejection] = status.checks.length > 0 ? verdicts.latestAgainst(id, 1) : [];
    const isStanding = rejection?.problem?.message === status.problem?.message;
    return {
      status,
      served: serving && servedOf(registry, serving),
      is_revoked_here: registry.revocations.of(id) !== undefined,
      environments: environments.filter((one) => one.plugins?.includes(id)).map((one) => one.id),
      gated: serving ? gatedEnvironments(store, readEnvironments(store), serving.manifest) : [],
      generations: registry.generations(id, LIMITS.ui_rows),
      reports: {
        serving: (serving && verdicts.approvalOfBytes(id, serving.manifest.sha256)?.reports) ?? [],
        rejected: (isStanding && rejection?.reports) || [],
      },
    };
  });
}
