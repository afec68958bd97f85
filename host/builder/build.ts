// `builder.build`: runs the operator's toolchain on a private copy of the source, then updates the version and pins.
import { readArtifactFile } from '../../reconciler/load/artifact.js';
import type { Config } from '../../reconciler/load/config.js';
import { Loader } from '../../reconciler/load/load.js';
import { locateFile, textOf } from '../../reconciler/load/located.js';
import { readSource, toolchainOf } from '../../reconciler/load/source.js';
import { toolchainBuilds } from '../../reconciler/verify/toolchain.js';
import { sha256 } from '../../schemas/digest.js';
import type { Ports } from '../../station/ports/ports.js';
import { applyEdits, setKey } from '../repo/authoring/edit.js';
import { candidateOf, loadValid, type PluginEdit } from './candidate.js';

import { denied } from './scope.js';

function repinned({ builderFiles, scope }: PluginEdit, version: string, artifact: string, source?: string): Buffer {
  const text = Buffer.from(builderFiles.files.get(scope.file) ?? []).toString();
  const own = locateFile(scope.file, text).nodes.filter(({ members }) => textOf(members.get('id')) === scope.plugin);
  const edits = own.flatMap((node) => {
    const folder = node.members.get('source');
    const pins = [setKey(text, node, 'version', version, 'id'), setKey(text, node, 'sha256', artifact, 'artifact')];
    return folder && source ? [...pins, setKey(text, folder, 'sha256', source, 'path')] : pins;
  });
  return Buffer.from(applyEdits(text, edits));
}

/** A failed build is returned, not thrown. Without a toolchain, the existing artifact is pinned. */
export async function build(
  ports: Ports,
  trusted: Config,
  edit: PluginEdit,
  version: string,
  signal: AbortSignal,
): Promise<{ built: boolean; sha256: string | null; log: string }> {
  const { manifest, before, after, changes } = await candidateOf(edit);
  const { artifact, source } = manifest;
  const { file } = edit.scope;
  if (!edit.scope.owns(artifact))
    throw denied(
      `${artifact} is not a file that a builder may change`,
      'give the plugin a file of its own under artifacts/',
    );
  const folder = source && (await readSource(after.tree, source.path));
  const toolchain = toolchainOf(trusted, manifest);
  const entry = toolchain && folder && source.entry;
  const compiled = entry ? await toolchainBuilds(ports)(after.tree, manifest, toolchain, signal) : undefined;
  const { bytes } = compiled ?? (await readArtifactFile(after.tree, artifact, () => ({ file })));
  const noOutput = compiled?.exit_code === 0 && !bytes ? `the build wrote no ${entry}\n` : '';
  const log = compiled ? compiled.stdout + compiled.stderr + noOutput : '';
  if (!bytes) return { built: false, sha256: null, log };

  const digest = sha256(bytes);
  const written = new Map([
    [artifact, bytes],
    [file, repinned(edit, version, digest, folder?.sha256)],
  ]);
  const pinned = await edit.source.overlay(before.commit, new Map([...changes, ...written]));
  await loadValid(new Loader(), pinned, (plugin) => plugin !== manifest.id);
  await edit.builderFiles.write(written);
  return { built: true, sha256: digest, log };
}
