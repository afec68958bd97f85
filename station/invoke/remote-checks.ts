// K9. What the station last saw of each remote server: whether it answers, and whether its words are still the pinned ones.
import { type Holder, SHARED } from '../../schemas/callers.js';
import type { Grant } from '../../schemas/documents.js';
import { type Problem, problem, problemOf, StationError } from '../../schemas/errors.js';
import { canonical } from '../../schemas/json.js';
import { LIMITS, limitsFor } from '../../schemas/limits.js';
import { callerSecrets, hasCallerCredentials, isRemote, type RemoteManifest } from '../../schemas/remote.js';
import { Semaphore } from '../../schemas/semaphore.js';
import type { ServerListing } from '../../schemas/server.js';
import type { Remotes } from '../ports/mcp.js';
import type { Station } from '../station.js';
import { type CredentialUse, signInRequired } from './credentials.js';
import { listRemote, remoteStart, signedInStart } from './remote-start.js';
import { differencesText, type ListingDifference, listingDifferences } from './server-pins.js';
import { secretsOf } from './server-start.js';

function changedProblem(
  { manifest, grant }: Omit<CredentialUse, 'generation'>,
  differences: ListingDifference[],
): Problem | undefined {
  if (differences.length === 0) return undefined;
  const signsIn = grant.remote?.oauth !== undefined || Object.keys(grant.secrets).length > 0;
  const hint = `run \`station pin${signsIn ? ' --sign-in' : ''}\` in the config repo, and review the change to ${manifest.id}; if there is none and it is rejected, run \`station retry\``;
  return problem('tools_differ', differencesText(differences), { hint });
}

/** R12. A refusal may quote the server, in other words at each check, and each new text would be a status commit. */
function reportable(error: unknown): Problem {
  const found = problemOf(error);
  return found.code === 'description_invalid'
    ? problem(found.code, 'the server gives no usable list of its tools', { hint: '`station pin` shows what it says' })
    : found;
}

/** For a server that is up, and that the station has no credentials to list. */
function sharedSignIn({ manifest, grant }: CredentialUse): Problem | undefined {
  if (hasCallerCredentials(grant) || !grant.remote?.oauth) return undefined;
  return signInRequired(manifest.id, SHARED, 'the shared account is not signed in').problem;
}

export class RemoteChecks {
  /** Hears that a pass would have news about a remote server. */
  onNews: (() => void) | undefined;
  /** By plugin. */
  readonly #checked = new Map<string, { policy: string; at: number }>();
  readonly #suspected = new Map<string, number>();

  constructor(private readonly deps: Pick<Station, 'store' | 'registry' | 'ports' | 'credentials'>) {}

  /** By plugin, for the generations that serve. What the station saw itself wins over what a caller did. */
  problems(): Map<string, Problem> {
    const sql = `SELECT json_array(plugin, json(problem)) FROM remote_findings JOIN serving USING (plugin, generation)
      ORDER BY holder = ?, holder`;
    return this.deps.store.map(sql, canonical(SHARED));
  }

  /** Makes every check due. */
  expire(): void {
    this.#checked.clear();
  }

  /** A call has met an outage or a refusal. Only a check records one, so that a single lost request makes no status commit. */
  suspect(plugin: string): void {
    const now = performance.now();
    if (now - (this.#suspected.get(plugin) ?? -Infinity) < LIMITS.remote_listing_ms) return;
    this.#suspected.set(plugin, now);
    this.checkSoon(plugin);
  }

  checkSoon(plugin: string): void {
    this.#checked.delete(plugin);
    this.onNews?.();
  }

  /** A server may show each account other tools, so a finding is one holder's, and only that holder's calls renew it. */
  noteListing(use: CredentialUse, holder: Holder, differences: ListingDifference[]): void {
    const serves = this.deps.registry.serving(use.manifest.id)?.generation === use.generation;
    if (serves && this.#note(use, holder, changedProblem(use, differences))) this.onNews?.();
  }

  /** K1. Pins that already serve are not refused for a change in the server, since that is reported as `degraded`. */
  async admit(remotes: Remotes, manifest: RemoteManifest, grant: Grant, signal: AbortSignal): Promise<void> {
    const serving = this.deps.registry.serving(manifest.id);
    const use = { manifest, grant, generation: serving?.generation ?? 0 };
    const listing = await this.#listAsStation(
      remotes,
      use,
      limitsFor(manifest.runtime, grant.limits).timeout_ms,
      signal,
    );
    const found = listing && changedProblem(use, listingDifferences(listing, manifest));
    if (found && serving?.manifest.sha256 !== manifest.sha256) throw StationError.from(found);
  }

  /** Checks the servers that serve and are due. One that had a problem is always due. */
  async checkDue(signal: AbortSignal): Promise<void> {
    const {
      registry,
      ports: { remotes },
      store,
    } = this.deps;
    if (!remotes) return;
    store.run('DELETE FROM remote_findings WHERE (plugin, generation) NOT IN (SELECT plugin, generation FROM serving)');
    const oldest = new Date(Date.now() - LIMITS.remote_finding_ms).toISOString();
    store.run('DELETE FROM remote_findings WHERE holder != ? AND seen_at < ?', canonical(SHARED), oldest);
    const [problems, slots] = [this.problems(), new Semaphore(LIMITS.remote_checks_at_once)];
    const checks = [...registry.snapshot().values()].flatMap((serving) => {
      const { manifest, grant, generation, policy_revision } = serving;
      if (!isRemote(manifest) || grant.disabled || registry.revocations.of(manifest.id)) return [];
      const [last, policy] = [this.#checked.get(manifest.id), `${generation} ${policy_revision}`];
      const isRecent = last?.policy === policy && performance.now() - last.at < LIMITS.remote_check_ms;
      if (isRecent && (problems.get(manifest.id)?.code ?? 'tools_differ') === 'tools_differ') return [];
      return slots.run(async () => {
        await this.#check(remotes, manifest.id, signal);
        if (!signal.aborted) this.#checked.set(manifest.id, { policy, at: performance.now() });
      });
    });
    await Promise.all(checks);
  }

  /** A caller's credentials are used only for that caller's own calls, so no check has them. */
  async #check(remotes: Remotes, plugin: string, signal: AbortSignal): Promise<void> {
    const { registry } = this.deps;
    // The grant may have narrowed while earlier checks ran.
    const use = registry.serving(plugin);
    if (signal.aborted || !use?.grant.remote || use.grant.disabled || registry.revocations.of(plugin)) return;
    const found = await this.#listAsStation(remotes, use, LIMITS.remote_answer_ms, signal).then(
      (listing) => (listing ? changedProblem(use, listingDifferences(listing, use.manifest)) : sharedSignIn(use)),
      reportable,
    );
    if (!signal.aborted) this.#note(use, SHARED, found);
  }

  /** Undefined if the server is up, and its words can be compared only once a caller has signed in. */
  async #listAsStation(
    remotes: Remotes,
    use: CredentialUse,
    timeout_ms: number,
    signal: AbortSignal,
  ): Promise<ServerListing | undefined> {
    const { credentials, ports } = this.deps;
    const { manifest, grant } = use;
    if (!grant.remote) return undefined;
    // Otherwise a missing one would show only when a caller's token needs refreshing.
    if (grant.remote.oauth?.client_secret) await ports.readSecret(grant.remote.oauth.client_secret);
    const shared = Object.entries(grant.secrets).filter(([name]) => !callerSecrets(grant).includes(name));
    const anonymous = remoteStart(
      manifest,
      grant.remote,
      await secretsOf(Object.fromEntries(shared), ports.readSecret),
    );
    const signedIn = hasCallerCredentials(grant)
      ? undefined
      : await signedInStart(credentials, use, grant.remote, SHARED).catch((error: unknown) =>
          problemOf(error).code === 'sign_in_required' ? undefined : Promise.reject(error),
        );
    const listed = listRemote(remotes, signedIn ?? anonymous, timeout_ms, signal);
    const needsSignIn = (error: unknown): boolean =>
      problemOf(error).code === 'sign_in_required' ||
      (!signedIn && ['server_unauthorized', 'server_forbidden'].includes(problemOf(error).code));
    return listed.then(
      (listing) => signedIn && listing,
      (error: unknown) => (needsSignIn(error) ? undefined : Promise.reject(error)),
    );
  }

  /** Gives whether that is news. */
  #note({ manifest, generation }: CredentialUse, holder: Holder, found: Problem | undefined): boolean {
    const { store } = this.deps;
    const row = [manifest.id, canonical(holder)];
    const [before] = store.values<string>(
      'SELECT problem FROM remote_findings WHERE plugin = ? AND holder = ?',
      ...row,
    );
    const now = found && JSON.stringify(found);
    if (now)
      store.run(
        'REPLACE INTO remote_findings VALUES (?, ?, ?, ?, ?)',
        ...row,
        generation,
        now,
        new Date().toISOString(),
      );
    else if (before) store.run('DELETE FROM remote_findings WHERE plugin = ? AND holder = ?', ...row);
    return now !== before;
  }
}
