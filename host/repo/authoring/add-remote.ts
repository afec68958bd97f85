// `station add URL --mcp`, and what `station pin` does for a remote server.
import type { SignInPrompt } from '../../../adapters/oauth/loopback.js';
import { readOptionalSecret } from '../../../adapters/secret.js';
import { normaliseGrant } from '../../../reconciler/load/remote.js';
import { sha256 } from '../../../schemas/digest.js';
import type { Capability, Grant, Manifest, OAuthSettings, RemoteAccess } from '../../../schemas/documents.js';
import { problemOf, StationError } from '../../../schemas/errors.js';
import { isGrant } from '../../../schemas/generated/validators.js';
import { isIpAddress, isLoopback } from '../../../schemas/hosts.js';
import { pinnedBytes, type RemoteManifest, secretsIn, secureAddress } from '../../../schemas/remote.js';
import { serverProblem } from '../../../schemas/server.js';
import { violationText } from '../../../schemas/violation.js';
import { accessOf, grantDraft, isPrivate } from './access.js';
import {
  type Added,
  type AddOptions,
  environmentDrafts,
  grantedCommands,
  grantSummary,
  nextVersion,
  type Repo,
  requireOwnCommands,
} from './added.js';
import { type Draft, listingFacts, newManifest, parseDraft, updatedManifest } from './drafts.js';
import { namesSecret } from './import/secret-rules.js';
import { tryRemote } from './servers/remote-trial.js';
import type { ServerSecret } from './servers/secrets.js';
import { writeAll } from './write.js';

type Tried = Awaited<ReturnType<typeof tryRemote>>;

const usage = (message: string, hint?: string): StationError => new StationError('usage', message, { hint });

/** mcp.linear.app is `linear`. A command must start with a letter. */
export function remoteId(address: string): string {
  const { hostname, pathname } = secureAddress(address);
  const labels = isIpAddress(hostname) ? [] : hostname.split('.').slice(0, -1);
  const words = [...labels, ...pathname.toLowerCase().split('/')];
  return (
    words.find((word) => /^[a-z][\w-]{0,63}$/.test(word) && !/^(mcp|www|api|sse|server|v\d+)$/.test(word)) ?? 'remote'
  );
}

function addressIn(given: string): string {
  const url = secureAddress(given);
  const key = [...url.searchParams.keys()].find(namesSecret);
  if (key === undefined) return url.href;
  throw new StationError(
    'secret_in_repo',
    `the address holds ${key}, which reads like a credential and would go to git`,
    {
      hint: "if the server takes it in a header too, give --secret NAME --header 'HEADER: ${secret:NAME}'",
    },
  );
}

/** A secret that no header names is a bearer token. */
function headersOf(
  known: RemoteAccess['headers'],
  { headers = {}, secrets = [] }: AddOptions,
): RemoteAccess['headers'] {
  const replaced = Object.keys(headers).map((name) => name.toLowerCase());
  const all = {
    ...Object.fromEntries(Object.entries(known).filter(([name]) => !replaced.includes(name.toLowerCase()))),
    ...headers,
  };
  const [unused, another] = secrets.filter(({ name }) => !Object.values(all).flatMap(secretsIn).includes(name));
  if (!unused) return all;
  if (!another && !Object.keys(all).some((name) => /^authorization$/i.test(name)))
    return { ...all, Authorization: `Bearer \${secret:${unused.name}}` };
  throw usage(`no header carries the secret ${unused.name}`, `add --header 'HEADER: \${secret:${unused.name}}'`);
}

/** A secret that each caller gives is read from the variable of its name. */
async function secretValues({ secrets, remote }: Grant, given: ServerSecret[] = []): Promise<Map<string, string>> {
  const values = new Map<string, string>();
  for (const name of Object.values(remote?.headers ?? {}).flatMap(secretsIn)) {
    const source = Object.hasOwn(secrets, name) ? secrets[name] : undefined;
    if (!source)
      throw usage(`a header holds \${secret:${name}}, which the grant does not give`, `add --secret ${name}`);
    const from = source.per_caller ? { env: name } : source;
    const value = given.find((one) => one.name === name)?.value ?? (await readOptionalSecret(from, 'secret_missing'));
    if (value === undefined)
      throw new StationError('secret_missing', `the variable ${from.env} is not set`, {
        hint: 'set it here too: the server must be asked for its tools',
      });
    if (!/^[ -~]+$/.test(value))
      throw new StationError('secret_invalid', `the secret ${name} is not one line of ASCII`);
    values.set(name, value);
  }
  return values;
}

/** A stranger's server must not point this machine to the network behind it. */
function mayBeNamedBy(server: URL): (url: URL) => boolean {
  return (url) => (isLoopback(url) ? isLoopback(server) : !isPrivate(url.host) || isPrivate(server.host));
}

async function oauthOf({ url, oauth: known }: RemoteAccess, options: AddOptions): Promise<OAuthSettings> {
  const { discoverSettings } = await import('../../../adapters/oauth/remote-server.js');
  const { credentials, scope, clientId, clientSecret } = options;
  const found = known ?? {
    account: 'per-caller' as const,
    ...(await discoverSettings(url, mayBeNamedBy(new URL(url)))),
  };
  const { issuer, account, ...rest } = found;
  return {
    issuer,
    account: credentials ?? account,
    ...rest,
    ...(scope && { scopes: scope }),
    ...(clientId !== undefined && { client_id: clientId }),
    ...(clientSecret !== undefined && { client_secret: { env: clientSecret } }),
  };
}

/** The grant with `remote`, checked as a station would. */
function withRemote(grant: Grant, remote: RemoteAccess): Grant & { remote: RemoteAccess } {
  const { service_documents: _documents, ...written } = { ...grant, remote };
  if (!isGrant(written)) throw usage(`the grant would be invalid: ${violationText(isGrant)}`);
  const [fault] = normaliseGrant(written);
  if (fault) throw usage(fault.message, fault.hint);
  return { ...grant, remote };
}

/** Gives the grant that the server turned out to need. */
async function tryWith(
  given: Grant & { remote: RemoteAccess },
  manifest: Pick<Manifest, 'capabilities' | 'transport'>,
  options: AddOptions,
): Promise<[Grant, Tried]> {
  const secrets = await secretValues(given, options.secrets);
  const { capabilities, transport } = manifest;
  const attempt = async (grant: typeof given): Promise<[Grant, Tried]> => [
    grant,
    await tryRemote({ capabilities, transport, remote: grant.remote, secrets, prompt: options.prompt }),
  ];
  const signedIn = async (): Promise<typeof given> =>
    withRemote(given, { ...given.remote, oauth: await oauthOf(given.remote, options) });
  if (given.remote.oauth ?? options.oauth ?? options.scope ?? options.clientId ?? options.clientSecret)
    return attempt(await signedIn());
  return attempt(given).catch(async (error: unknown) => {
    const found = problemOf(error);
    if (found.code !== 'server_unauthorized') throw error;
    if (secrets.size > 0)
      throw StationError.from({
        ...found,
        hint: "check the secret's value, and the header that the server wants it in",
      });
    const grant = await signedIn().catch((failure: unknown) => {
      if (problemOf(failure).code !== 'server_unreachable') throw failure;
      const message = `${found.message}, and OAuth cannot be used: ${problemOf(failure).message}`;
      throw new StationError(found.code, message, {
        hint: 'if it takes a key, put that in a variable, and give --secret NAME',
      });
    });
    if (options.prompt) return attempt(grant);
    throw new StationError('server_not_imported', 'it needs a sign-in, and there is no terminal to ask at', {
      hint: `run \`station add ${grant.remote.url} --mcp\``,
    });
  });
}

function manifestDraft(
  { dir, tree, config }: Repo,
  id: string,
  url: string,
  capabilities: Capability[],
  { listing, transport }: Tried,
  version?: string,
): Draft & { plugin: Manifest } {
  const before = config.plugins.get(id);
  const digest = sha256(pinnedBytes({ url, transport, ...listing }));
  const facts = {
    version: version ?? nextVersion(before, digest),
    runtime: 'mcp-http' as const,
    url,
    ...((transport ?? before?.transport) && { transport: transport ?? ('streamable-http' as const) }),
    ...listingFacts(id, listing),
    capabilities,
  };
  const file = before ? config.locate(before).file : `plugins/${id}.yaml`;
  const text = before ? updatedManifest(dir, file, before, facts) : newManifest(id, facts);
  const plugin = parseDraft(text, id, { root: tree.root, file }, listing);
  requireOwnCommands(config, plugin);
  return { file, text, exists: before !== undefined, plugin };
}

function requireRemoteOptions({ command, env, args, hosts, placeholders, source, toolchain, entry }: AddOptions): void {
  if ((command ?? env ?? args?.[0] ?? hosts?.[0] ?? placeholders ?? source ?? toolchain ?? entry) !== undefined)
    throw usage('a remote server takes no arguments, and none of --command, --env, --host, --placeholder and --source');
}

export async function addRemote(repo: Repo, id: string, address: string, options: AddOptions): Promise<Added> {
  const { dir, config } = repo;
  requireRemoteOptions(options);
  const [url, before] = [addressIn(address), config.plugins.get(id)];
  if (before && before.url !== url && (before.url === undefined || options.id === undefined))
    throw usage(
      `${id} already exists, and is not at ${url}`,
      `give another --id; to ${before.url ? `move it, give --id ${id}` : 'replace it, first remove its manifest and grant'}`,
    );
  const selected = environmentDrafts(repo, id, options);
  const capabilities = [
    ...new Set([...(before?.capabilities ?? []), ...(options.capability ?? [])]),
  ].sort() as Capability[];
  const { grant: base } = accessOf(dir, config, id, capabilities, options);
  // K11. What was for one address is not carried to another.
  const known = base.remote?.url === url ? base.remote : { url, headers: {} };
  const asked = withRemote(base, { ...known, headers: headersOf(known.headers, options) });
  const [grant, tried] = await tryWith(
    asked,
    { capabilities, transport: before?.transport ?? options.transport },
    options,
  );
  const { plugin, ...draft } = manifestDraft(repo, id, url, capabilities, tried, options.version);
  const misdeclared = serverProblem(plugin, grant);
  if (misdeclared) throw StationError.from(misdeclared);
  const { commands, notes } = grantedCommands(plugin, options);
  const granted = grantDraft(dir, config, grant, commands);
  const written = writeAll(dir, [draft, granted, ...selected]);
  return {
    plugin,
    written,
    packed: [],
    skipped: [],
    notes,
    grant: grantSummary(config, granted.file, plugin, grant, !granted.exists),
  };
}

/**
 * `pin` may run on a change that nobody has reviewed, whose grant could send any variable anywhere. So the server gets
 * credentials only if there is a `prompt`.
 */
export async function pinRemote(
  repo: Repo,
  manifest: RemoteManifest,
  prompt: SignInPrompt | undefined,
): Promise<Added> {
  const { dir, config } = repo;
  const { id, url, capabilities, transport } = manifest;
  const grant = config.grants.get(id);
  if (!grant || grant.remote?.url !== url)
    throw new StationError('grant_too_narrow', `its grant does not name ${url}`, {
      hint: `run \`station add plugin:${id}\``,
    });
  // Without them a server may answer, and list fewer tools.
  if (!prompt && (grant.remote.oauth ?? Object.values(grant.remote.headers).flatMap(secretsIn)[0]))
    throw new StationError('sign_in_required', 'it needs its credentials', {
      hint: 'give --sign-in, if you trust the grants in this working tree',
    });
  const tried = await tryRemote({
    capabilities,
    transport,
    remote: grant.remote,
    secrets: await secretValues(grant),
    prompt,
  });
  const { plugin, ...draft } = manifestDraft(repo, id, url, capabilities, tried);
  const summary = grantSummary(config, config.locate(grant).file, plugin, grant);
  return { plugin, written: writeAll(dir, [draft]), packed: [], skipped: [], notes: [], grant: summary };
}
