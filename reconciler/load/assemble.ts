// R1. Makes a config of parsed files. It is whole and valid, or absent. Every problem is reported at once, with its place.
import type { Document, Environment, StationDocument } from '../../schemas/documents.js';
import { problem, type Problem } from '../../schemas/errors.js';
import { Catalog } from './catalog.js';
import type { Config, GrantsRead, Loaded } from './config.js';
import { byPlace, type KnownFile, type ParsedFile } from './file.js';
import { invalidManifests, invalidPluginsOf } from './invalid-manifests.js';
import { type DocumentOf, identityOf, type Kind, KINDS } from './kinds.js';
import { danglingReferences, resolves } from './references.js';
import { withServices } from './services.js';

/** All that a tree holds for one kind. */
export interface KindFiles {
  kind: Kind;
  /** The id of the kind's folder, if the tree is a commit's and so cannot change. */
  id: string | undefined;
  files: KnownFile[];
  /** Problems, such as a link, that may hide some of the files. */
  obstacles: Problem[];
}

export interface Assembled {
  kinds: KindFiles[];
  catalog: Catalog;
  loaded: Loaded;
}

/** A change to any other kind can concern every plugin. */
const LOCAL_KINDS: Kind[] = ['Plugin', 'Grant', 'RegressionSuite', 'Environment'];

const filesOf = (kinds: KindFiles[], kind?: Kind): KnownFile[] =>
  kinds.flatMap((kindFiles) => ((kind ?? kindFiles.kind) === kindFiles.kind ? kindFiles.files : []));

const documentsOf = (files: ParsedFile[]): Document[] =>
  files.flatMap((file) => file.documents.map(({ document }) => document));

/** R4. If neither a Station nor any document of the kind is left, the config root has moved, and that narrows nothing. */
function readOf<K extends Kind>(kinds: KindFiles[], kind: K): { documents: DocumentOf<K>[]; complete: boolean } {
  const files = filesOf(kinds, kind);
  const documents = documentsOf(files).filter((document): document is DocumentOf<K> => document.kind === kind);
  const isHidden = kinds.some((kindFiles) => kindFiles.kind === kind && kindFiles.obstacles.length > 0);
  const valid = !isHidden && files.every(({ problems }) => problems.length === 0);
  const rooted = documents.length > 0 || filesOf(kinds, 'Station').some(holdsAnything);
  return { documents, complete: valid && rooted };
}

function grantsOf(kinds: KindFiles[], unchanged: GrantsRead | undefined): GrantsRead {
  return {
    ...(unchanged ?? readOf(kinds, 'Grant')),
    services: readOf(kinds, 'Service'),
    environments: readOf(kinds, 'Environment'),
    identity: stationField(kinds, 'identity'),
    ui: stationField(kinds, 'ui'),
  };
}

function stationField<Key extends 'signers' | 'identity' | 'ui'>(
  kinds: KindFiles[],
  key: Key,
): NonNullable<StationDocument[Key]> | null | 'unreadable' {
  const files = filesOf(kinds, 'Station');
  const [only, second] = documentsOf(files);
  const sound = only?.kind === 'Station' && !second && files.every(({ problems }) => problems.length === 0);
  return sound ? (only[key] ?? null) : 'unreadable';
}

function holdsAnything({ documents, invalidDocuments }: ParsedFile): boolean {
  return documents.length + invalidDocuments.length > 0;
}

function completed(environment: Environment, catalog: Catalog, { identity }: StationDocument): Environment {
  const { agent } = environment;
  if (!agent && !identity) return environment;
  return {
    ...environment,
    ...(agent && { model_document: catalog.all('Service').get(agent.model) }),
    ...(identity && { identity }),
  };
}

function configOf(catalog: Catalog, invalid: Config['invalid'], grants?: Config['grants']): Config | undefined {
  const station = catalog.all('Station').get('Station');
  for (const plugin of invalid.keys()) catalog.all('Plugin').delete(plugin);
  return (
    station && {
      station,
      invalid,
      plugins: catalog.all('Plugin'),
      grants:
        grants ??
        new Map([...catalog.all('Grant')].map(([id, grant]) => [id, withServices(grant, catalog.all('Service'))])),
      services: catalog.all('Service'),
      environments: new Map([...catalog.all('Environment')].map(([id, one]) => [id, completed(one, catalog, station)])),
      contracts: catalog.all('CapabilityContract'),
      verifiers: catalog.all('Verifier'),
      suites: catalog.all('RegressionSuite'),
      locate: (document, ...path) => catalog.locate(document, ...path),
    }
  );
}

function loadedOf(
  kinds: KindFiles[],
  applicable: Config | undefined,
  problems: Problem[],
  grants?: GrantsRead,
): Loaded {
  let ids: Map<string, string> | undefined;
  const filesAt = (path: string, kind?: Kind): KnownFile[] => filesOf(kinds, kind).filter((file) => file.path === path);
  return {
    config: problems.length === 0 ? applicable : undefined,
    applicable,
    problems,
    invalidPluginsIn: (path) => filesAt(path, 'Plugin').flatMap(invalidPluginsOf),
    grants: grantsOf(kinds, grants),
    signers: stationField(kinds, 'signers'),
    documentsIn: (path) => documentsOf(filesAt(path)),
    get files() {
      return (ids ??= new Map(filesOf(kinds).map(({ path, id }) => [path, id])));
    },
  };
}

function assembleAll(kinds: KindFiles[]): Assembled {
  const catalog = new Catalog(kinds);
  for (const { kind, obstacles } of kinds) if (obstacles.length > 0) catalog.addInvalid({ kind });
  const faults = [
    ...kinds.flatMap(({ obstacles }) => obstacles),
    ...filesOf(kinds).flatMap((file) => [...file.problems, ...catalog.add(file)]),
  ];
  // A reference to a broken document is left to that one's problem.
  const dangling = danglingReferences(catalog, (kind, id) => catalog.lacks(kind, id));
  if (catalog.lacks('Station', 'Station')) {
    const file = KINDS.Station.home;
    faults.push(problem('station_missing', `${file} is missing, or holds no Station`, { file }));
  }
  const problems = [...faults, ...dangling.map((one) => one.problem)].sort(byPlace);
  const invalid =
    problems.length > 0 ? invalidManifests(catalog, filesOf(kinds, 'Plugin'), faults.sort(byPlace)) : new Map();
  return { kinds, catalog, loaded: loadedOf(kinds, invalid && configOf(catalog, invalid), problems) };
}

/** The files that only one of two lists has. Both are sorted by path, and share the files that have not changed. */
function differingFiles(before: KnownFile[], after: KnownFile[]): { removed: KnownFile[]; added: KnownFile[] } {
  const found = { removed: [] as KnownFile[], added: [] as KnownFile[] };
  for (let [old, next] = [0, 0]; before !== after && (old < before.length || next < after.length);) {
    const was = before[old];
    const now = after[next];
    const isRemoved = was !== now && was !== undefined && (!now || was.path <= now.path);
    if (isRemoved) found.removed.push(was);
    else if (now && now !== was) found.added.push(now);
    if (isRemoved || was === now) old++;
    if (!isRemoved) next++;
  }
  return found;
}

/** From a valid config to a valid one that only adds or changes some plugins' documents. Undefined for any other step. */
function assembleChanges(kinds: KindFiles[], before: Assembled): Assembled | undefined {
  const { config, grants } = before.loaded;
  if (!config || kinds.some(({ obstacles }) => obstacles.length > 0)) return undefined;
  const changes = kinds
    .map(({ kind, files }, index) => ({ kind, ...differingFiles(before.kinds[index]?.files ?? [], files) }))
    .filter(({ removed, added }) => removed.length + added.length > 0);
  const changing = changes.map(({ kind }) => kind);
  const [removed, added] = [changes.flatMap((one) => one.removed), changes.flatMap((one) => one.added)];
  if (!changing.every((kind) => LOCAL_KINDS.includes(kind)) || added.some(({ problems }) => problems.length > 0))
    return undefined;
  const catalog = before.catalog.without(removed, changing, kinds);
  const isValid =
    added.every((file) => catalog.add(file).length === 0) &&
    documentsOf(added).every((document) => resolves(catalog, document)) &&
    // Any other document may refer to one that is gone.
    documentsOf(removed).every((document) => catalog.all(document.kind).has(identityOf(document)));
  if (!isValid) return undefined;
  const keepsGrants = !changing.includes('Grant');
  const next = configOf(catalog, new Map(), keepsGrants ? config.grants : undefined);
  return { kinds, catalog, loaded: loadedOf(kinds, next, [], keepsGrants ? grants : undefined) };
}

export function assemble(kinds: KindFiles[], before: Assembled | undefined): Assembled {
  return (before && assembleChanges(kinds, before)) ?? assembleAll(kinds);
}
