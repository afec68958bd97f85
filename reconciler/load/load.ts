// R1. Loads a config, which is whole and valid or absent. Every problem is reported at once, with its place.
import type { Environment, StationDocument } from '../../schemas/documents.js';
import { problem, type Problem } from '../../schemas/errors.js';
import { canonical } from '../../schemas/json.js';
import { yieldToEventLoop, shouldYield } from '../../schemas/yield.js';
import type { Tree, TreeEntry } from '../ports.js';
import { Catalog } from './catalog.js';
import type { Config, GrantsRead, Loaded } from './config.js';
import { byPlace, type KnownFile, type ParsedFile, parseFile, readText, unreadFile } from './file.js';
import { invalidManifests, invalidPluginsOf } from './invalid-manifests.js';
import { type DocumentOf, type Kind, KIND_NAMES, KINDS } from './kinds.js';
import { danglingReferences } from './references.js';
import { scan } from './scan.js';
import { withServices } from './services.js';

/** All that a tree holds for one kind. */
interface KindFiles {
  kind: Kind;
  /** The id of the kind's folder, if the tree is a commit's and so cannot change. */
  id: string | undefined;
  files: KnownFile[];
  /** Problems, such as a link, that may hide some of the files. */
  obstacles: Problem[];
}

/** R4. If neither a Station nor any document of the kind is left, the config root has moved, and that narrows nothing. */
function readOf<K extends Kind>(kinds: KindFiles[], kind: K): { documents: DocumentOf<K>[]; complete: boolean } {
  const own = kinds.filter((kindFiles) => kindFiles.kind === kind);
  const files = own.flatMap((kindFiles) => kindFiles.files);
  const documents = files
    .flatMap((file) => file.documents.map(({ document }) => document))
    .filter((document): document is DocumentOf<K> => document.kind === kind);
  const valid =
    own.every(({ obstacles }) => obstacles.length === 0) && files.every(({ problems }) => problems.length === 0);
  const rooted =
    documents.length > 0 ||
    kinds.some((kindFiles) => kindFiles.kind === 'Station' && kindFiles.files.some(holdsAnything));
  return { documents, complete: valid && rooted };
}

function grantsOf(kinds: KindFiles[]): GrantsRead {
  return {
    ...readOf(kinds, 'Grant'),
    services: readOf(kinds, 'Service'),
    environments: readOf(kinds, 'Environment'),
    identity: stationField(kinds, 'identity'),
  };
}

function stationField<Key extends 'signers' | 'identity'>(
  kinds: KindFiles[],
  key: Key,
): NonNullable<StationDocument[Key]> | null | 'unreadable' {
  const files = kinds.flatMap((kindFiles) => (kindFiles.kind === 'Station' ? kindFiles.files : []));
  const [only, second] = files.flatMap((file) => file.documents.map(({ document }) => document));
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

function configOf(catalog: Catalog, invalid: Config['invalid']): Config | undefined {
  const station = catalog.all('Station').get('Station');
  for (const plugin of invalid.keys()) catalog.all('Plugin').delete(plugin);
  return (
    station && {
      station,
      invalid,
      plugins: catalog.all('Plugin'),
      grants: new Map(
        [...catalog.all('Grant')].map(([id, grant]) => [id, withServices(grant, catalog.all('Service'))]),
      ),
      services: catalog.all('Service'),
      environments: new Map([...catalog.all('Environment')].map(([id, one]) => [id, completed(one, catalog, station)])),
      contracts: catalog.all('CapabilityContract'),
      verifiers: catalog.all('Verifier'),
      suites: catalog.all('RegressionSuite'),
      locate: (document, ...path) => catalog.locate(document, ...path),
    }
  );
}

function assemble(kinds: KindFiles[]): Loaded {
  const catalog = new Catalog();
  for (const { kind, obstacles } of kinds) if (obstacles.length > 0) catalog.addInvalid({ kind });
  const files = kinds.flatMap((kindFiles) => kindFiles.files);
  const faults = [
    ...kinds.flatMap(({ obstacles }) => obstacles),
    ...files.flatMap((file) => [...file.problems, ...catalog.add(file)]),
  ];
  // A reference to a broken document is left to that one's problem.
  const dangling = danglingReferences(catalog, (kind, id) => catalog.lacks(kind, id));
  if (catalog.lacks('Station', 'Station')) {
    const file = KINDS.Station.home;
    faults.push(problem('station_missing', `${file} is missing, or holds no Station`, { file }));
  }
  let ids: Map<string, string> | undefined;
  const manifestFiles = kinds.find(({ kind }) => kind === 'Plugin')?.files ?? [];
  const problems = [...faults, ...dangling.map((one) => one.problem)].sort(byPlace);
  const invalid = problems.length > 0 ? invalidManifests(catalog, manifestFiles, faults.sort(byPlace)) : new Map();
  const applicable = invalid && configOf(catalog, invalid);
  return {
    config: problems.length === 0 ? applicable : undefined,
    applicable,
    problems,
    invalidPluginsIn: (path) => manifestFiles.filter((file) => file.path === path).flatMap(invalidPluginsOf),
    grants: grantsOf(kinds),
    signers: stationField(kinds, 'signers'),
    documentsIn: (path) => files.find((file) => file.path === path)?.documents.map(({ document }) => document) ?? [],
    get files() {
      return (ids ??= new Map(files.map(({ path, id }) => [path, id])));
    },
  };
}

async function parse(tree: Tree, entry: TreeEntry, kind: Kind, before: KnownFile | undefined): Promise<KnownFile> {
  const text = await readText(tree, entry);
  if (typeof text !== 'string') return { ...unreadFile(entry.path, kind, text), id: entry.id };
  const file = parseFile(text, kind, { root: tree.root, file: entry.path });
  const earlier = new Map(before?.documents.map(({ document }) => [canonical(document), document]));
  if (earlier.size > 0)
    for (const found of file.documents) found.document = earlier.get(canonical(found.document)) ?? found.document;
  return { ...file, id: entry.id };
}

/** Keeps parsed files between processes. It must give back only what this same build wrote. */
export interface ParseCache {
  read(): KnownFile[];
  write(files: KnownFile[]): void;
}

/**
 * Remembers the files of the latest tree, so that the next load parses only those that changed. A document that
 * stays the same in its file stays the same object, so nobody may change one.
 */
export class Loader {
  #latest: { tree: Tree; kinds: KindFiles[]; loaded: Loaded } | undefined;
  /** How many files have been parsed since they were last kept. */
  #parsed = 0;

  constructor(private readonly keep?: ParseCache) {}

  async load(tree: Tree): Promise<Loaded> {
    // Whether a path leaves the repository depends on the root.
    const latest = this.#latest?.tree.root === tree.root ? this.#latest : undefined;
    if (tree.id !== undefined && latest?.tree.id === tree.id) return latest.loaded;
    const kept = latest ? [] : (this.keep?.read() ?? []);
    const kinds: KindFiles[] = [];
    for (const kind of KIND_NAMES) {
      const before = latest?.kinds.find((kindFiles) => kindFiles.kind === kind);
      const id = tree.id === undefined || kind === 'Station' ? undefined : (await tree.entry(KINDS[kind].home))?.id;
      kinds.push(
        id !== undefined && before?.id === id
          ? before
          : { id, ...(await this.#readKind(tree, kind, before?.files ?? kept)) },
      );
    }
    if (shouldYield()) await yieldToEventLoop();
    this.#latest = { tree, kinds, loaded: assemble(kinds) };
    return this.#latest.loaded;
  }

  /** Writing all files takes about as long as parsing a fiftieth of them, so fewer new ones are not worth saving. */
  save(): void {
    const files = this.#latest?.kinds.flatMap((kindFiles) => kindFiles.files) ?? [];
    if (this.#parsed * 50 <= files.length) return;
    this.keep?.write(files);
    this.#parsed = 0;
  }

  async #readKind(tree: Tree, kind: Kind, before: KnownFile[]): Promise<Omit<KindFiles, 'id'>> {
    const { files: entries, problems: obstacles } = await scan(tree, kind);
    let known: Map<string, KnownFile> | undefined;
    const files: KnownFile[] = [];
    for (const [index, entry] of entries.entries()) {
      const aligned = before[index];
      const earlier =
        aligned?.path === entry.path
          ? aligned
          : (known ??= new Map(before.map((file) => [file.path, file]))).get(entry.path);
      if (earlier?.id === entry.id) files.push(earlier);
      else {
        if (shouldYield()) await yieldToEventLoop();
        files.push(await parse(tree, entry, kind, earlier));
        this.#parsed++;
      }
    }
    return { kind, files, obstacles };
  }
}
