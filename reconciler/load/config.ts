import type {
  Contract,
  Document,
  Environment,
  Grant,
  Identity,
  Manifest,
  Service,
  Signer,
  StationDocument,
  Suite,
  UiRoles,
  Verifier,
} from '../../schemas/documents.js';
import type { Place, Problem } from '../../schemas/errors.js';

export interface InvalidManifest {
  plugin: string;
  problem: Problem;
  /** The file that holds the manifest, or should. */
  file: string;
  /** The content ids of the files that are at fault. */
  content_ids: string[];
}

/** Valid documents whose references all resolve. Grants and suites are keyed by their plugin. */
export interface Config {
  station: StationDocument;
  plugins: Map<string, Manifest>;
  grants: Map<string, Grant>;
  contracts: Map<string, Contract>;
  verifiers: Map<string, Verifier>;
  suites: Map<string, Suite>;
  services: Map<string, Service>;
  environments: Map<string, Environment>;
  /** The plugins that are missing from `plugins` because their manifest is invalid. Only `Loaded.applicable` has any. */
  invalid: Map<string, InvalidManifest>;
  /**
   * Where a document of this config stands, or the value at `path` within it. A string step into a list
   * finds that item. A path that leads nowhere gives the last place that it reached.
   */
  locate(document: Document, ...path: (string | number)[]): Place;
}

function addDiffering<Value>(found: Set<string>, before: Map<string, Value>, after: Map<string, Value>): void {
  if (before === after) return;
  let added = 0;
  after.forEach((now, id) => {
    const was = before.get(id);
    if (was !== now) found.add(id);
    if (was === undefined) added++;
  });
  if (before.size + added > after.size) for (const id of before.keys()) if (!after.has(id)) found.add(id);
}

/**
 * The plugins whose documents or judges may differ between two configs. Undefined if any may. The loader keeps a document that
 * has not changed, so this compares no content.
 */
export function changedPlugins(before: Config, after: Config): Set<string> | undefined {
  const shared = new Set<string>();
  addDiffering(shared, before.contracts, after.contracts);
  addDiffering(shared, before.verifiers, after.verifiers);
  addDiffering(shared, before.services, after.services);
  if (shared.size > 0 || before.station !== after.station) return undefined;
  const found = new Set([...before.invalid.keys(), ...after.invalid.keys()]);
  addDiffering(found, before.plugins, after.plugins);
  addDiffering(found, before.grants, after.grants);
  addDiffering(found, before.suites, after.suites);
  return found;
}

/** What can be known of the grants even when the config is invalid, so that narrowing need not wait (R4). */
export interface GrantsRead {
  /** Every valid Grant under grants/, repeats included. */
  documents: Grant[];
  /** False if a broken file may hide a grant that `documents` lacks. */
  complete: boolean;
  /** The same two facts about services/ and environments/. */
  services: { documents: Service[]; complete: boolean };
  environments: { documents: Environment[]; complete: boolean };
  /** Those of station.yaml: null for none, `unreadable` if the file is broken or missing. */
  identity: Identity | null | 'unreadable';
  ui: UiRoles | null | 'unreadable';
}

export interface Loaded {
  /** Undefined exactly when there are problems. */
  config: Config | undefined;
  /** R1. What a station can apply: `config`, or else all the rest if only manifests that a builder may change are invalid. */
  applicable: Config | undefined;
  problems: Problem[];
  grants: GrantsRead;
  /** R3. What station.yaml says of signers, whatever is wrong elsewhere: null for none, `unreadable` if it is itself broken. */
  signers: Signer[] | null | 'unreadable';
  /** The valid documents of one file. */
  documentsIn(path: string): Document[];
  /** The plugins whose invalid manifests one file holds, as far as can be told. */
  invalidPluginsIn(path: string): string[];
  /** The content id of each document file, by path. */
  files: Map<string, string>;
}
