// Checks and normalises what a schema cannot: each meaning gets one spelling, and a document must agree with itself.
import { isAddress, normalAddress } from '../../schemas/address.js';
import {
  type Contract,
  type Document,
  type Environment,
  type Manifest,
  routedCommands,
} from '../../schemas/documents.js';
import { problemOf } from '../../schemas/errors.js';
import { isRemote } from '../../schemas/remote.js';
import { isServer } from '../../schemas/server.js';
import { KINDS } from './kinds.js';
import { isWithin, repositoryPath } from './paths.js';
import { patternFaults } from './patterns.js';
import { normaliseGrant, normaliseRemoteManifest } from './remote.js';
import { normaliseService } from './services.js';
import { normaliseStation } from './station.js';
import { choiceHint, type Fault, shown } from './violations.js';

/** Where a document stands: the config root within the repository, and the file within that root. */
export interface DocumentLocation {
  root: string;
  file: string;
}

export function bareDigest(digest: string): string {
  return digest.toLowerCase().replace(/^sha256:/, '');
}

/** `key` names the path that the holder's `sha256` pins. */
function normalisePin<K extends string>(
  holder: Record<K | 'sha256', string>,
  key: K,
  root: string,
  ...at: string[]
): Fault[] {
  holder.sha256 = bareDigest(holder.sha256);
  try {
    holder[key] =
      key === 'artifact' && isAddress(holder[key]) ? normalAddress(holder[key]) : repositoryPath(root, holder[key]);
    return [];
  } catch (error) {
    return [{ ...problemOf(error), path: [...at, key] }];
  }
}

function normaliseSource({ source }: Manifest, { root, file }: DocumentLocation): Fault[] {
  if (!source) return [];
  const faults = normalisePin(source, 'path', root, 'source');
  if (faults.length > 0 || !isWithin(file, source.path)) return faults;
  const message = `the source folder ${shown(source.path)} holds this manifest, so no digest could ever match it`;
  return [{ code: 'value_invalid', message, path: ['source', 'path'], hint: 'give the source a folder of its own' }];
}

function callFaults(manifest: Manifest): Fault[] {
  return (['smoke', 'health'] as const).flatMap((key): Fault[] => {
    const command = manifest[key]?.command;
    if (command === undefined || manifest.commands.includes(command)) return [];
    const message = `the ${key} test calls ${command}, which is not among the commands`;
    return [
      { code: 'reference_dangling', message, path: [key, 'command'], hint: choiceHint(command, manifest.commands) },
    ];
  });
}

function viewFaults(manifest: Manifest): Fault[] {
  const { view } = manifest;
  if (!view) return [];
  if (isServer(manifest))
    return [{ code: 'value_invalid', message: 'an MCP server cannot have a view', path: ['view'], hint: 'drop view' }];
  view.actions = [...new Set(view.actions)].sort();
  const commands = routedCommands(manifest);
  const used = [['command', view.command], ...view.actions.map((action) => ['actions', action])] as [string, string][];
  return used
    .filter(([, command]) => !commands.includes(command))
    .map(([key, command]) => ({
      code: 'reference_dangling',
      message: `the view calls ${command}, which is not among the commands`,
      path: ['view', key],
      hint: choiceHint(command, commands),
    }));
}

function repeats<K extends string>(items: Record<K, string>[], key: K, list: string): Fault[] {
  const names = items.map((item) => item[key]);
  return names.flatMap((name, index): Fault[] =>
    names.indexOf(name) === index
      ? []
      : [{ code: 'id_repeated', message: `${list} has ${shown(name)} twice`, path: [list, String(index), key] }],
  );
}

function normaliseRequirements({ required_verifiers }: Contract): Fault[] {
  const faults = repeats(required_verifiers, 'id', 'required_verifiers');
  required_verifiers.sort((a, b) => (a.id < b.id ? -1 : 1));
  return faults;
}

function normaliseCallers(environment: Environment): void {
  const { users = [], groups = [] } = environment.callers ?? {};
  if (users.length + groups.length === 0) delete environment.callers;
  else environment.callers = { users: [...new Set(users)].sort(), groups: [...new Set(groups)].sort() };
}

/** Changes the document in place. */
export function normalise(document: Document, origin: DocumentLocation): Fault[] {
  delete document.$schema;
  for (const key of KINDS[document.kind].sets) {
    const items = Reflect.get(document, key) as string[] | undefined;
    if (items) Reflect.set(document, key, [...new Set(items)].sort());
  }
  switch (document.kind) {
    case 'Station':
      return normaliseStation(document);
    case 'Plugin':
      return [
        ...(isRemote(document) ? normaliseRemoteManifest(document) : normalisePin(document, 'artifact', origin.root)),
        ...normaliseSource(document, origin),
        ...callFaults(document),
        ...viewFaults(document),
      ];
    case 'Grant':
      return normaliseGrant(document);
    case 'Service':
      return normaliseService(document);
    case 'Environment':
      normaliseCallers(document);
      return patternFaults(document);
    case 'Verifier':
      return normalisePin(document, 'artifact', origin.root);
    case 'CapabilityContract':
      return normaliseRequirements(document);
    case 'RegressionSuite':
      if (document.cases.length > 0 || document.accept) return repeats(document.cases, 'name', 'cases');
      return [{ code: 'value_invalid', message: 'a suite needs at least one case, or `accept`', path: ['cases'] }];
  }
}
