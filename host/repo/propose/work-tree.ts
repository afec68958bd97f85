// A person's proposal, from their own clone. Nothing in the clone's work tree or index is changed.
import { homedir } from 'node:os';
import { posix, resolve } from 'node:path';
import type { Forge } from '../../../adapters/forges/forge.js';
import { openForge } from '../../../adapters/forges/open.js';
import { checkoutAt, type Clone } from '../../../adapters/git/clone.js';
import { directoryTree } from '../../../adapters/git/directory.js';
import { isSsh, parseRemote } from '../../../adapters/git/remote.js';
import { readOptionalSecret } from '../../../adapters/secret.js';
import { short } from '../../../schemas/digest.js';
import { StationError } from '../../../schemas/errors.js';
import { addressOf } from '../forge/address.js';
import type { Author } from './commit.js';
import { type PushedProposal, pushProposal } from './push.js';
import { select } from './selection.js';

export interface ProposeOptions {
  dir: string;
  message: string;
  body?: string;
  key?: string;
  branch?: string;
  forge?: string;
}

export interface Proposed extends PushedProposal {
  base: string;
  files: string[];
  left_out: string[];
}

const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined;

async function keyOf(clone: Clone, given: string | undefined): Promise<string> {
  if (given) return resolve(given);
  const usesSsh = (await clone.optional('config', 'gpg.format')) === 'ssh';
  const configured = usesSsh && (await clone.optional('config', 'user.signingkey'));
  if (configured) return resolve(clone.directory, configured.replace(/^~(?=\/)/, homedir()));
  throw new StationError('proposal_unsigned', 'no SSH key is named to sign the proposal', {
    hint: "give --key FILE, or set git's gpg.format to ssh and its user.signingkey to a file",
  });
}

async function authorOf(clone: Clone): Promise<Author> {
  const [, name, email] = /^(.+) <(.*)>/.exec((await clone.optional('var', 'GIT_AUTHOR_IDENT')) ?? '') ?? [];
  if (name && email) return { name, email };
  throw new StationError('usage', 'git does not know who you are', { hint: 'set its user.name and user.email' });
}

function forgeOf(given: string | undefined, url: string): Forge | undefined {
  if (!given) return undefined;
  const named = { kind: given, api: variable('STATION_FORGE_API'), repo: variable('STATION_FORGE_REPO') };
  const address = addressOf(named, url, 'set STATION_FORGE_API and STATION_FORGE_REPO');
  const token = variable('STATION_FORGE_TOKEN');
  if (token) return openForge(address, token, 0);
  throw new StationError('forge_token_missing', 'STATION_FORGE_TOKEN is not set', {
    hint: 'put a token that may open pull requests in it',
  });
}

/** A repo without an origin is itself what stations follow. */
async function targetOf(clone: Clone, given?: string): Promise<{ url: string; branch: string; base: string }> {
  const origin = await clone.optional('remote', 'get-url', '--push', 'origin');
  const address =
    origin && (origin.includes('://') || isSsh(origin)) ? origin : resolve(clone.directory, origin ?? '.');
  const prefix = origin ? 'refs/remotes/origin/' : 'refs/heads/';
  const usual = (await clone.optional('symbolic-ref', 'refs/remotes/origin/HEAD'))?.slice(prefix.length);
  const branch = given ?? usual ?? 'main';
  const tip = await clone.resolve(prefix + branch);
  const base = tip && (await clone.mergeBase(tip));
  if (base) return { url: parseRemote(address), branch, base };
  throw new StationError('base_missing', `this checkout shares no commit with ${prefix}${branch}`, {
    hint: 'run `git fetch`, or name the config branch with --branch',
  });
}

async function changedSince(clone: Clone, base: string, root: string): Promise<string[]> {
  const tracked = await clone.git(['diff', '--name-only', '--no-renames', '-z', base, '--']);
  const untracked = await clone.git(['ls-files', '--others', '--exclude-standard', '-z']);
  const paths = new Set((tracked + untracked).split('\0').filter(Boolean));
  return [...paths].map((path) => posix.relative(`/${root}`, `/${path}`)).sort();
}

export function proposeWorkTree(plugin: string, options: ProposeOptions): Promise<Proposed> {
  return checkoutAt(options.dir).use((clone) => propose(clone, plugin, options));
}

async function propose(clone: Clone, plugin: string, options: ProposeOptions): Promise<Proposed> {
  const { url, branch, base } = await targetOf(clone, options.branch);
  const changed = await changedSince(clone, base, clone.root);
  const { files, left_out } = await select(plugin, clone.tree(base), await directoryTree(options.dir), changed);
  if (files.size === 0) throw new StationError('proposal_empty', `${plugin} is as it was in ${short(base)}`);
  const token = (): Promise<string | undefined> => readOptionalSecret({ env: 'STATION_GIT_TOKEN' }, 'token_missing');
  const frozen = await pushProposal({
    source: { remote: { url, token }, branch, path: clone.root },
    base,
    plugin,
    files,
    summary: options.message,
    body: options.body ?? '',
    key: await keyOf(clone, options.key),
    author: await authorOf(clone),
    forge: forgeOf(options.forge ?? variable('STATION_FORGE_KIND'), url),
  });
  return { ...frozen, base, files: [...files.keys()], left_out };
}
