// Which config commit introduced each permission of a grant.
import { posix } from 'node:path';
import type { Clone } from '../../../adapters/git/clone.js';
import type { Loaded } from '../../../reconciler/load/config.js';
import { Loader } from '../../../reconciler/load/load.js';
import { withServices } from '../../../reconciler/load/services.js';
import { canonical } from '../../../schemas/json.js';
import type { ReportedGrant } from '../status-branch/shapes.js';

export interface IntroducingCommit {
  commit: string;
  author: string;
  committer: string;
  at: string;
  subject: string;
  /** The clone's history is cut here, so the permission may be older. */
  or_earlier: boolean;
}

export interface Permission {
  permission: string;
  /** Null if the clone lacks the config commit, or that commit does not give the permission. */
  introduced: IntroducingCommit | null;
}

const ALL_COMMANDS = 'all commands';
const NOT_AUTHORITY = new Set(['$schema', 'kind', 'api_version', 'plugin', 'disabled']);

/** Maps each permission to its Service document, if any: a service whose document changes is a new permission. */
function permissionsOf({ capabilities, commands, service_documents, ...rest }: ReportedGrant): Map<string, string> {
  if (rest.disabled) return new Map();
  const others = Object.entries<unknown>(rest)
    .filter(([key]) => !NOT_AUTHORITY.has(key))
    .flatMap(([key, value]) => {
      const items: unknown[] = Array.isArray(value) ? value : [value];
      const name = Array.isArray(value) ? key.replace(/s$/, '') : key;
      return items.map((item) => `${name} ${typeof item === 'string' ? item : canonical(item)}`);
    })
    .filter((name) => !name.endsWith(' {}') && !name.endsWith(' false'));
  const names = [...capabilities, ...(commands?.map((command) => `command ${command}`) ?? [ALL_COMMANDS]), ...others];
  return new Map([
    ...names.map((name): [string, string] => [name, '']),
    ...(service_documents ?? []).map((service): [string, string] => [`service ${service.id}`, canonical(service)]),
  ]);
}

/** The commits of the followed branch, up to `commit`, that changed `paths`. Newest first, and none if the clone lacks `commit`. */
export async function logOf(
  clone: Clone,
  commit: string,
  paths: string[],
  options: string[] = [],
): Promise<IntroducingCommit[]> {
  if (!(await clone.resolve(commit))) return [];
  const [top = ''] = await clone.lines('rev-parse', '--show-cdup');
  const format = '--format=%H%x00%an <%ae>%x00%cn <%ce>%x00%cI%x00%P%x00%s';
  const args = [
    'log',
    '--first-parent',
    '-m',
    '--no-patch',
    '--no-textconv',
    '--no-show-signature',
    '--no-follow',
    '--root',
    format,
    ...options,
    commit,
    '--',
  ];
  const log: IntroducingCommit[] = [];
  for (const line of await clone.lines(...args, ...paths.map((path) => top + path))) {
    const [oid = '', author = '', committer = '', at = '', parents, subject = ''] = line.split('\0');
    const or_earlier = !parents && /^tree \w+\nparent /.test(String(await clone.read(oid)));
    log.push({ commit: oid, author, committer, at, subject, or_earlier });
  }
  return log;
}

export class Origins {
  readonly #loader = new Loader();
  readonly #grants = new Map<string, Loaded['grants']>();
  readonly #logs = new Map<string, IntroducingCommit[]>();

  constructor(private readonly clone: Clone) {}

  /** Walks back along the followed branch from `commit`, for as long as each permission was held without a break. */
  async of(plugin: string, grant: ReportedGrant, commit: string, root: string | null): Promise<Permission[]> {
    const open = permissionsOf(grant);
    const found = new Map<string, IntroducingCommit | null>([...open.keys()].map((name) => [name, null]));
    for (const origin of root ? await this.#log(commit, root) : []) {
      if (open.size === 0 || !root) break;
      const { documents, complete, services } = await this.#grantsAt(origin.commit, root);
      const written = documents.find((document) => document.plugin === plugin);
      // A grant file that failed to load revoked nothing.
      if (!written && !complete) continue;
      const known = new Map(services.documents.map((service) => [service.id, service]));
      const held = written ? permissionsOf(withServices(written, known)) : new Map<string, string>();
      for (const [name, basis] of open) {
        if (held.get(name) === basis || (name.startsWith('command ') && held.has(ALL_COMMANDS)))
          found.set(name, origin);
        // The serving grant may be older than `commit`, so the search ends only at a gap after the permission was seen.
        else if (found.get(name)) open.delete(name);
      }
    }
    return [...found].map(([permission, introduced]) => ({ permission, introduced }));
  }

  async #grantsAt(commit: string, root: string): Promise<Loaded['grants']> {
    const key = `${commit} ${root}`;
    const grants = this.#grants.get(key) ?? (await this.#loader.load(this.clone.tree(commit, root))).grants;
    this.#grants.set(key, grants);
    return grants;
  }

  async #log(commit: string, root: string): Promise<IntroducingCommit[]> {
    const key = `${commit} ${root}`;
    const log =
      this.#logs.get(key) ??
      (await logOf(
        this.clone,
        commit,
        ['grants', 'services'].map((folder) => posix.join(root, folder)),
      ));
    this.#logs.set(key, log);
    return log;
  }
}
