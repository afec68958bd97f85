// `station import`: adds each server of a client's config, as `station add` would.
import { existsSync, realpathSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { orUndefined } from '../../../../adapters/fallible.js';
import { type Problem, problemOf, StationError } from '../../../../schemas/errors.js';
import { variablesIn } from '../../../../schemas/server.js';
import { type ClientEntry, readEntries } from '../../../clients/entries.js';
import { addRemote } from '../add-remote.js';
import { addTo, openRepo } from '../add.js';
import type { Added, AddOptions, Repo } from '../added.js';
import type { ServerSecret } from '../servers/secrets.js';
import { remoteSettings } from './remote.js';
import { addressIn, hasRandomPart, namesSecret } from './secret-rules.js';
import { FROM_VARIABLE, type ImportedSecret, Settings } from './settings.js';
import { notImported, sourceOf } from './source.js';

export interface ImportOptions extends Pick<AddOptions, 'onLog' | 'prompt'> {
  dir: string;
  environment?: string;
  /** Default: live for a new environment, since that is how the client ran the servers. */
  workspace?: AddOptions['workspace'];
  /** Each is SERVER=HOST. */
  host?: string[];
}

export interface Imported {
  /** Whether the environment's tools work in the caller's folder itself. */
  live: boolean;
  added: (Added & { name: string; secrets: Omit<ImportedSecret, 'value'>[] })[];
  /** `failed` is false for a kind of server that cannot be imported at all. */
  left_out: { name: string; problem: Problem; failed: boolean }[];
}

/** A command must start with a letter. */
function idOf(name: string): string {
  const id = name
    .toLowerCase()
    .replace(/[^a-z\d_-]+/g, '-')
    .replace(/^[-_]+|-+$/g, '');
  return (/^[a-z]/.test(id) ? id : `mcp-${id}`).slice(0, 64);
}

/** Nobody chose this folder's contents for the repo, so more stays out than with `add`: whatever tends to be the machine's own. */
function unchosenFiles(...others: string[]): (path: string) => boolean {
  const named = /^\.|^__pycache__$|\.(pem|key|log)$/;
  const isOtherTree = (path: string): boolean =>
    ['pyvenv.cfg', 'station.yaml', 'station.db'].some((name) => existsSync(join(path, name)));
  return (path) =>
    !path.includes('/node_modules/') && (named.test(basename(path)) || others.includes(path) || isOtherTree(path));
}

/** The values that are surely secrets, of any entry. One server's folder may hold another's key. */
function secretsIn(entries: ClientEntry[]): ServerSecret[] {
  const all = entries.flatMap((entry) => {
    const source = orUndefined(() => sourceOf(entry)) ?? { path: '', args: [] };
    const id = idOf(entry.name);
    return orUndefined(() => (remoteSettings(id, entry) ?? new Settings(id, entry, source)).secrets) ?? [];
  });
  return all.filter(({ name, value = '' }) => (namesSecret(name) || addressIn(value)) && hasRandomPart(value));
}

function hostsBy(given: string[], entries: ClientEntry[]): (entry: ClientEntry) => string[] {
  const pairs = given.map((pair) => /^(.+)=([^=]+)$/.exec(pair)?.slice(1) ?? []);
  const isFor = (name: string | undefined, entry: ClientEntry): boolean =>
    name === entry.name || name === idOf(entry.name);
  if (pairs.every(([name]) => entries.some((entry) => isFor(name, entry))))
    return (entry) => pairs.flatMap(([name, host = '']) => (isFor(name, entry) ? host : []));
  throw new StationError('usage', '--host takes SERVER=HOST, for a server in the file', {
    hint: `its servers are ${entries.map(({ name }) => idOf(name)).join(', ')}`,
  });
}

/** Two servers may each have an API_KEY of their own, and the station has one variable of that name. */
function withOwnVariables(
  id: string,
  secrets: ImportedSecret[],
  { config }: Repo,
  known: Map<string, string | undefined>,
): ImportedSecret[] {
  const used = new Set(
    [...config.grants.values()].flatMap((grant) => Object.values(grant.secrets).map(({ env }) => env)),
  );
  return secrets.map((secret) => {
    const { variable, value, from } = secret;
    const shared = from === FROM_VARIABLE || (value !== undefined && known.get(variable) === value);
    return used.has(variable) && !shared
      ? { ...secret, variable: `${id}_${variable}`.toUpperCase().replaceAll('-', '_') }
      : secret;
  });
}

interface Importable {
  secrets: ImportedSecret[];
  notes: string[];
  add: (repo: Repo, common: AddOptions) => Promise<Added>;
}

function remoteServer(id: string, entry: ClientEntry): Importable | undefined {
  const settings = remoteSettings(id, entry);
  if (!settings) return undefined;
  const { url, secrets, headers, transport } = settings;
  return { secrets, notes: [], add: (repo, common) => addRemote(repo, id, url, { ...common, headers, transport }) };
}

export async function importServers(
  file: string,
  options: ImportOptions,
  onStart: (name: string) => void,
): Promise<Imported | { problems: Problem[] }> {
  const { dir, environment, onLog, prompt } = options;
  const entries = await readEntries(file);
  const hostsOf = hostsBy(options.host ?? [], entries);
  const otherSecrets = secretsIn(entries);
  const result: Imported = { live: false, added: [], left_out: [] };
  const values = new Map<string, string | undefined>();

  /** What `station add` would be given for a server that runs here. */
  function localServer(id: string, entry: ClientEntry): Importable {
    const source = sourceOf(entry);
    const { path, command, site_packages } = source;
    if (existsSync(join(path, 'station.yaml')))
      throw notImported(`its folder, ${path}, is a config repo`, 'move the server into a folder of its own');
    const { args, env, notes, secrets, ...settings } = new Settings(id, entry, source);
    // Run directly, it could write there.
    const capability = variablesIn({ args, env }).folders.includes('workspace') ? ['workspace-write'] : [];
    const leaveOut = unchosenFiles(realpathSync(file), resolve(file));
    const hosts = [...settings.hosts, ...hostsOf(entry)];
    const server = { mcp: true, command, site_packages, leaveOut, args, env, otherSecrets, hosts, capability };
    return { secrets, notes, add: (repo, common) => addTo(repo, path, { ...common, ...server }, 'add') };
  }

  async function take(repo: Repo, entry: ClientEntry): Promise<Imported['added'][number]> {
    const id = idOf(entry.name);
    const { notes, add, ...server } = remoteServer(id, entry) ?? localServer(id, entry);
    if (repo.config.plugins.has(id) || repo.config.grants.has(id))
      throw notImported(`the repo already has a plugin ${id}`, 'to change it, use `station add`');
    onStart(entry.name);
    const secrets = withOwnVariables(id, server.secrets, repo, values);
    const { enabled_tools, disabled_tools, timeout_ms } = entry;
    const grantsTool = (tool: string): boolean =>
      (enabled_tools?.includes(tool) ?? true) && !disabled_tools.includes(tool);
    const access = { grantsTool, secrets, limits: timeout_ms === undefined ? {} : { timeout_ms } };
    const isNew = environment !== undefined && !repo.config.environments.has(environment);
    const workspace = options.workspace ?? (isNew ? 'live' : undefined);
    const added = await add(repo, { dir, environment, workspace, id, network: true, onLog, prompt, ...access });
    result.live = (workspace ?? repo.config.environments.get(environment ?? '')?.workspace?.mode) === 'live';
    for (const { variable, value } of secrets) values.set(variable, value);
    return {
      ...added,
      name: entry.name,
      notes: [...notes, ...added.notes],
      secrets: secrets.map(({ value: _value, ...secret }) => secret),
    };
  }

  for (const entry of entries) {
    const repo = await openRepo(dir);
    if ('problems' in repo) return repo;
    try {
      result.added.push(await take(repo, entry));
    } catch (error) {
      const problem = problemOf(error);
      result.left_out.push({
        name: entry.name,
        problem,
        failed: !['server_not_imported', 'home_not_packed'].includes(problem.code),
      });
    }
  }
  return result;
}
