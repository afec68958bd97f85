// `builder.freeze`: one plugin's changes become a signed branch. Nothing here can approve or merge it.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Forge } from '../../adapters/forges/forge.js';
import { readSecret } from '../../adapters/secret.js';
import { withPrediction } from '../../reconciler/review/prediction.js';
import { verifyPrediction } from '../../reconciler/review/verify-prediction.js';
import { toolchainBuilds } from '../../reconciler/verify/toolchain.js';
import type { BuilderService, SecretSource, BuilderRequest } from '../../schemas/documents.js';
import type { Ports } from '../../station/ports/ports.js';
import type { ServiceContext } from '../../station/ports/services.js';
import type { Store } from '../../station/store/store.js';
import type { Following, Home } from '../home/home.js';
import { remoteOf } from '../home/remote.js';
import { type PushedProposal, pushProposal } from '../repo/propose/push.js';
import { withTempFolder } from '../temp-folder.js';
import { type BuilderCandidate, requireBuilt } from './candidate.js';
import { noteFrozen } from './reports.js';

/** `ports` does not include the builder service itself. */
export interface BuilderDeps {
  home: Home;
  following: Following;
  store: Store;
  ports: Ports;
  forge(): Promise<Forge | undefined>;
}

interface FreezeRequest extends Pick<BuilderRequest, 'verifier_request'>, Pick<ServiceContext, 'name' | 'signal'> {
  settings: BuilderService;
  summary: string;
}

/** ssh-keygen takes a key only as a file. */
async function withKeyFile<Result>(key: SecretSource, work: (file: string) => Promise<Result>): Promise<Result> {
  if (key.file !== undefined) return work(key.file);
  return withTempFolder('key', async (folder) => {
    await writeFile(join(folder, 'key'), `${await readSecret(key)}\n`, { mode: 0o600 });
    return work(join(folder, 'key'));
  });
}

export async function freeze(
  deps: BuilderDeps,
  candidate: BuilderCandidate,
  { settings, name, summary, verifier_request, signal }: FreezeRequest,
): Promise<PushedProposal> {
  const { following, store, ports } = deps;
  const { before, after, grants, changes, manifest } = candidate;
  await requireBuilt(candidate);
  // An unmerged proposal never reaches the gate, so it is verified now, as feedback. The verdict approves nothing.
  const results = await withPrediction(ports, before, after, grants, (prediction) =>
    verifyPrediction(prediction, toolchainBuilds(ports), { signal, emit: () => {} }),
  );
  const forge = await deps.forge();
  signal.throwIfAborted();

  const frozen = await withKeyFile(settings.key, (key) =>
    pushProposal({
      source: { remote: remoteOf(following), branch: following.branch, path: following.path },
      base: before.commit,
      plugin: manifest.id,
      files: changes,
      summary,
      body: verifier_request ? `The builder asks for a new verifier:\n${verifier_request}` : '',
      key,
      author: settings.author ?? { name, email: `${name}@station.invalid` },
      forge,
    }),
  );
  const { branch, commit } = frozen;
  for (const { plugin, verdict, problem, checks } of results)
    if (plugin === manifest.id)
      noteFrozen(store, plugin, { version: manifest.version, branch, commit, verdict, problem, failed_checks: checks });
  return frozen;
}
