// R1: a config is whole and valid or it is not there, and every problem is reported at once, with its place.
import { problem, type Problem } from '../../schemas/errors.js';
import { canonical } from '../../schemas/json.js';
import { yieldToEventLoop, shouldYield } from '../../schemas/yield.js';
import type { Tree, TreeEntry } from '../ports.js';
import { Catalog } from './catalog.js';
import type { Config, GrantsRead, InvalidManifest, Loaded } from './config.js';
import { byPlace, type KnownFile, type ParsedFile, parseFile, readText, unreadFile } from './file.js';
import { invalidManifests, invalidPluginsOf } from './invalid-manifests.js';
import { type DocumentOf, type Kind, KIND_NAMES, KINDS } from './kinds.js';
import { danglingReferences } from './references.js';
import { scan } from './scan.js';
import { withServices } from './services.js';

/** All that a tree holds for one kind. */
interface KindFiles {
  kind: Kind;
  /** The id of its folder, where that cannot change. */
  id: string | undefined;
  files: KnownFile[];
  /** What stood in the way of finding every file. */
  obstacles: Problem[];
}

/** R4. Where neither a Station nor any document of the kind is left, the config root has moved: that takes nothing away. */
function readOf<K extends Kind>(shelves: KindFiles[], kind: K): { documents: DocumentOf<K>[]; complete: boolean } {
  const own = shelves.filter((kindFiles) => kindFiles.kind === kind);
  const files = own.flatMap((kindFiles) => kindFiles.files);
  const documents = files
    .flatMap((file) => file.documents.map(({ document }) => document))
    .filter((document): document is DocumentOf<K> => document.kind === kind);
  const valid =
    own.every(({ obstacles }) => obstacles.length === 0) && files.every(({ problems }) => problems.length === 0);
  const rooted =
    documents.length > 0 ||
    shelves.some((kindFiles) => kindFiles.kind === 'Station' && kindFiles.files.some(holdsAnything));
  return { documents, complete: valid && rooted };
}

function grantsOf(shelves: KindFiles[]): GrantsRead {
  return {
    ...readOf(shelves, 'Grant'),
    services: readOf(shelves, 'Service'),
    environments: readOf(shelves, 'Environment'),
  };
}

function signersOf(shelves: KindFiles[]): Loaded['signers'] {
  const files = shelves.flatMap((kindFiles) => (kindFiles.kind === 'Station' ? kindFiles.files : []));
  const [only, second] = files.flatMap((file) => file.documents.map(({ document }) => document));
  const sound = only?.kind === 'Station' && !second && files.every(({ problems }) => problems.length === 0);
  return sound ? (only.signers ?? null) : 'unreadable';
}

function holdsAnything({ documents, invalidDocuments }: ParsedFile): boolean {
  return documents.length + invalidDocuments.length > 0;
}

function configOf(catalog: Catalog, invalid: InvalidManifest[]): Config | undefined {
  const station = catalog.all('Station').get('Station');
  for (const { plugin } of invalid) catalog.all('Plugin').delete(plugin);
  return (
    station && {
      station,
      invalid,
      plugins: catalog.all('Plugin'),
      grants: new Map(
        [...catalog.all('Grant')].map(([id, grant]) => [id, withServices(grant, catalog.all('Service'))]),
      ),
      services: catalog.all('Service'),
      environments: new Map(
        [...catalog.all('Environment')].map(([id, one]) => [
          id,
          one.agent ? { ...one, model_document: catalog.all('Service').get(one.agent.model) } : one,
        ]),
      ),
      contracts: catalog.all('CapabilityContract'),
      verifiers: catalog.all('Verifier'),
      suites: catalog.all('RegressionSuite'),
      locate: (document, ...path) => catalog.locate(document, ...path),
    }
  );
}

function assemble(shelves: KindFiles[]): Loaded {
  const catalog = new Catalog();
  for (const { kind, obstacles } of shelves) if (obstacles.length > 0) catalog.addInvalid({ kind });
  const files = shelves.flatMap((kindFiles) => kindFiles.files);
  const problems = [
    ...shelves.flatMap(({ obstacles }) => obstacles),
    ...files.flatMap((file) => [...file.problems, ...catalog.add(file)]),
    ...danglingReferences(
      catalog,
      KIND_NAMES.flatMap((kind) => [...catalog.all(kind).values()]),
    ),
  ];
  if (catalog.lacks('Station', 'Station')) {
    const file = KINDS.Station.home;
    problems.push(problem('station_missing', `${file} is missing, or holds no Station`, { file }));
  }
  let ids: Map<string, string> | undefined;
  const manifestFiles = shelves.find(({ kind }) => kind === 'Plugin')?.files ?? [];
  const invalid = invalidManifests(catalog, manifestFiles, problems.sort(byPlace));
  const applicable = invalid && configOf(catalog, invalid);
  return {
    config: problems.length === 0 ? applicable : undefined,
    applicable,
    problems,
    invalidPluginsIn: (path) => manifestFiles.filter((file) => file.path === path).flatMap(invalidPluginsOf),
    grants: grantsOf(shelves),
    signers: signersOf(shelves),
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

/** Somewhere to keep parsed files between processes. Whatever it gives back must have been given to this very build. */
export interface ParseCache {
  read(): KnownFile[];
  write(files: KnownFile[]): void;
}

/**
 * Remembers the files of the latest tree, so that the next load parses only those that changed. A document that
 * stays the same in its file stays the same object, so nobody may change one.
 */
export class Loader {
  #latest: { tree: Tree; shelves: KindFiles[]; loaded: Loaded } | undefined;
  /** How many files have been parsed since they were last kept. */
  #parsed = 0;

  constructor(private readonly keep?: ParseCache) {}

  async load(tree: Tree): Promise<Loaded> {
    // Whether a path leaves the repository depends on the root.
    const latest = this.#latest?.tree.root === tree.root ? this.#latest : undefined;
    if (tree.id !== undefined && latest?.tree.id === tree.id) return latest.loaded;
    const kept = latest ? [] : (this.keep?.read() ?? []);
    const shelves: KindFiles[] = [];
    for (const kind of KIND_NAMES) {
      const before = latest?.shelves.find((kindFiles) => kindFiles.kind === kind);
      const id = tree.id === undefined || kind === 'Station' ? undefined : (await tree.entry(KINDS[kind].home))?.id;
      shelves.push(
        id !== undefined && before?.id === id
          ? before
          : { id, ...(await this.#readKind(tree, kind, before?.files ?? kept)) },
      );
    }
    if (shouldYield()) await yieldToEventLoop();
    this.#latest = { tree, shelves, loaded: assemble(shelves) };
    return this.#latest.loaded;
  }

  /** Writing them all takes about as long as parsing a fiftieth. */
  save(): void {
    const files = this.#latest?.shelves.flatMap((kindFiles) => kindFiles.files) ?? [];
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
