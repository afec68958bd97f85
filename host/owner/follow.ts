// Binds a home to a repo.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { posix, resolve } from 'node:path';
import { isHttp, isSsh, parseRemote } from '../../adapters/git/remote.js';
import { identityOf } from '../../adapters/git/status-branch.js';
import { Ledger } from '../../reconciler/ledger/ledger.js';
import { Loader } from '../../reconciler/load/load.js';
import type { Commit, Reporter, Source } from '../../reconciler/ports.js';
import { renumberUnsent, startAnew } from '../../reconciler/report/outbox.js';
import { signersAfter } from '../../reconciler/trust/record.js';
import { short } from '../../schemas/digest.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Records } from '../../station/invoke/records.js';
import { type Following, followingIn, type Home, type RemoteAccess } from '../home/home.js';
import { stationKey } from '../home/key.js';
import { remoteOf, sourceOf, STATUS_TOKEN, statusBranchOf, type FollowedRepo } from '../home/remote.js';
import type { Emit } from './context.js';
import { lockHome } from './lock.js';

interface AccessRequest {
  url: string;
  tokenEnv?: string;
  tokenFile?: string;
  sshKey?: string;
  knownHosts?: string;
}

export interface FollowRequest extends AccessRequest, Pick<Following, 'name' | 'branch' | 'path'> {
  root?: string;
  adopt?: boolean;
  statusUrl?: string;
  statusTokenEnv?: string;
  statusTokenFile?: string;
  statusSshKey?: string;
  statusAuthor?: string;
}

/** ssh ignores a missing file, and then fails with a misleading error. */
function existing(file: string): string {
  if (!existsSync(file)) throw new StationError('usage', `there is no file ${file}`);
  return resolve(file);
}

function accessOf({ url, tokenEnv, tokenFile, sshKey, knownHosts }: AccessRequest): RemoteAccess {
  return {
    url: parseRemote(url),
    token_env: tokenEnv ?? null,
    token_file: tokenFile ? resolve(tokenFile) : null,
    ...(sshKey && { ssh_key: existing(sshKey) }),
    ...(knownHosts && { known_hosts: existing(knownHosts) }),
  };
}

function statusAccessOf(request: FollowRequest): RemoteAccess | undefined {
  const { statusUrl: url, statusTokenEnv: tokenEnv, statusTokenFile: tokenFile, statusSshKey, knownHosts } = request;
  if (url !== undefined)
    return accessOf({ url, tokenEnv, tokenFile, sshKey: statusSshKey ?? request.sshKey, knownHosts });
  if (tokenEnv ?? tokenFile ?? statusSshKey)
    throw new StationError('usage', 'the other --status options need --status-url');
  return undefined;
}

function bindingOf(request: FollowRequest): FollowedRepo {
  const { name, branch, path } = request;
  // The name becomes part of a branch name.
  if (!/^[a-z0-9]+([._-][a-z0-9]+)*$/i.test(name) || name.length > 64 || name.endsWith('.lock')) {
    throw new StationError('usage', `${name} cannot name a station`, {
      hint: 'use up to 64 letters and digits, with single . _ or - between them',
    });
  }
  if (branch.startsWith('status/')) throw new StationError('usage', 'a station never takes a status branch as input');
  const root = posix.join(path, '.').replace(/(.)\/$/, '$1');
  if (posix.isAbsolute(root) || root.split('/').includes('..')) {
    throw new StationError('usage', `--path ${path} is not a folder inside the repository`);
  }
  const [config, status] = [accessOf(request), statusAccessOf(request)];
  const usesSsh = isSsh(config.url) || (status && isSsh(status.url));
  if ((request.sshKey ?? request.statusSshKey ?? request.knownHosts) && !usesSsh)
    throw new StationError('usage', 'an ssh key or known hosts were given, but no address is an ssh address');
  const author = request.statusAuthor?.trim();
  if (author !== undefined && !/^[^<>\p{C}]{1,200} <[^<>\s\p{C}]{1,254}>$/u.test(author))
    throw new StationError('usage', "--status-author is not of the form 'Name <address>'");
  return {
    name,
    ...config,
    branch,
    path: root,
    ...(author && { status_author: author }),
    ...(status && { status_remote: status }),
  };
}

/** A user name is of no use without a token, so it is most likely the token itself, which must not be stored. */
async function requireTokenForUser(access: RemoteAccess | undefined, variable?: string): Promise<void> {
  if (access && isHttp(access.url) && new URL(access.url).username && !(await remoteOf(access, variable).token()))
    throw new StationError('remote_has_credentials', 'the address holds a user name, but no token was given for it');
}

async function rootOf(source: Source, head: string, given: string | undefined): Promise<string> {
  if (given === undefined) return head;
  const commit = await source.find(given, head);
  if (!commit)
    throw new StationError('commit_unknown', `the branch, whose head is ${short(head)}, has no commit ${given}`);
  return commit.oid;
}

/** Following again may change the address and the token, but nothing that would invalidate the home's history. */
async function requireSameRepo(
  source: Source,
  head: string,
  old: Following,
  next: Following,
  trusted: string,
): Promise<void> {
  const differing = (['name', 'branch', 'path', 'root'] as const).find((key) => old[key] !== next[key]);
  const refusal = (message: string): StationError => new StationError('already_following', message);
  if (differing) throw refusal(`this home already follows ${old.url} with the ${differing} ${old[differing]}`);
  if (old.url !== next.url && !(await source.since(trusted, head)))
    throw refusal(`this home follows ${old.url}, and ${next.url} does not continue its history`);
}

async function anyHasSigners(source: Source, commits: Commit[]): Promise<boolean> {
  const loader = new Loader();
  for (const { oid } of commits) {
    const tree = source.tree(oid);
    if (await signersAfter(tree, await loader.load(tree), undefined)) return true;
  }
  return false;
}

/** R2 and R3. The root is trusted without checks, so the head must not become one if the station before might have held it. */
async function requireTrustedHead(source: Source, head: string, { trusted, has_signers }: Reporter): Promise<void> {
  if (!trusted || trusted === head) return;
  const commits = await source.since(trusted, head);
  const isRewritten = commits === undefined;
  if (commits && !has_signers && !(await anyHasSigners(source, commits))) return;
  const fault = isRewritten ? 'does not descend from it' : 'may hold commits that no signer has signed';
  const other = isRewritten ? '' : `give \`--root ${short(trusted)}\` to have the later commits checked, or `;
  throw new StationError(
    'usage',
    `the station that this one replaces last trusted ${short(trusted)}, and the head ${short(head)} ${fault}`,
    { hint: `${other}review the head and give \`--root ${short(head)}\`` },
  );
}

export async function follow(
  home: Home,
  request: FollowRequest,
  { emit, warn }: { emit: Emit; warn: (message: string) => void },
): Promise<Following & { key: string }> {
  const binding = bindingOf(request);
  await requireTokenForUser(binding);
  await requireTokenForUser(binding.status_remote, STATUS_TOKEN);
  const lock = await lockHome(home, emit);
  try {
    const { store } = lock;
    const ledger = new Ledger(store);
    const source = sourceOf(home, binding);
    const head = await source.fetch();
    const old = followingIn(store).get();
    const trusted = ledger.trusted.get();
    // Until a pass has trusted something there is no history to keep, so a mistyped option can be put right.
    const kept = old && trusted && request.root === undefined ? old.root : undefined;
    const following = { ...binding, root: kept ?? (await rootOf(source, head, request.root)) };
    if (old && trusted) await requireSameRepo(source, head, old, following, trusted);
    if (!trusted && !(await source.tree(head).entry('station.yaml'))) {
      warn(
        `${posix.join(binding.path, 'station.yaml')} is not in the head commit: commit it, or follow again with another --path`,
      );
    }
    const known = { ...ledger.delivery(), unsent: ledger.log.unsent(LIMITS.status_batch) };
    const last = await statusBranchOf(home, binding, ledger.incarnation.get()).reporter(known);
    if (last?.rival && !request.adopt) throw new StationError('name_taken', last.rival);
    if (last && !trusted && request.root === undefined) await requireTrustedHead(source, head, last);
    const reportsElsewhere =
      old && trusted && !last && (old.status_remote ?? old).url !== (binding.status_remote ?? binding).url;
    if (reportsElsewhere)
      warn(
        `status/${binding.name} starts anew, and an audit will find a gap, unless you push that branch from ${(old.status_remote ?? old).url} to the new repo before the next pass`,
      );
    const identity = (): string => identityOf({ key: stationKey(home), incarnation: ledger.incarnation.get() });
    store.transaction(() => {
      if (reportsElsewhere) startAnew(ledger);
      if (last?.rival) {
        ledger.adopted.set(last.identity);
        new Records(store).wholeFrom.set(new Date().toISOString());
      }
      // A copy of a home needs an identity of its own, so that the other can report no more.
      if (last?.rival && last.identity === identity()) {
        ledger.incarnation.set(randomUUID());
        renumberUnsent(ledger);
      }
      followingIn(store).set(following);
      if (!trusted) ledger.vouched.set(following.root);
    });
    return { ...following, key: identity() };
  } finally {
    lock.release();
  }
}
