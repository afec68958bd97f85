// Posts each pass's outcome to the forge as a commit status. It runs in the background, so it never delays a pass.
import type { CommitStatus, Forge, ForgeAddress } from '../../adapters/forges/forge.js';
import { readSecret } from '../../adapters/secret.js';
import { isPushProblem, notReady, readinessOf } from '../../reconciler/report/readiness.js';
import type { Status } from '../../reconciler/report/status.js';
import { StationError } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { Mutex } from '../../schemas/semaphore.js';
import { count } from '../../schemas/text.js';
import { Setting } from '../../station/store/setting.js';
import type { Store } from '../../station/store/store.js';
import type { Following } from '../home/home.js';
import { addressOf } from '../repo/forge/address.js';

/** Only the location of the token is stored, never the token. */
export type ForgeSetting = ForgeAddress & ({ token_env: string } | { token_file: string });

/** `token_file` is absolute, since the owner of the home may run elsewhere. */
type ForgeRequest = { kind: string; api?: string; repo?: string; token_env?: string; token_file?: string };

/** The tokens of GitHub and Gitea, which are also valid names of variables. */
const FORGE_TOKEN = /^(gh[a-z]_\w{30,}|github_pat_\w{30,}|[0-9a-f]{40})$/;

const FORGE_STATES = { ready: 'success', waiting: 'pending', refused: 'failure' } as const;

/** Uses error codes, not messages: a message may hold a path or an address, and a status is as public as the repo. */
function commitStatusOf(status: Status): CommitStatus {
  const { station, plugins } = status;
  // A failed push of the status branch says nothing about the commit.
  const problems = status.problems.filter((found) => !isPushProblem(found));
  const description = [
    `${plugins.filter(({ state }) => state === 'ready').length} of ${count(plugins.length, 'plugin')} ready`,
    ...notReady(status).map(({ name, state }) => `${name} is ${state}`),
  ].join('; ');
  return {
    context: `station/${station}`,
    state: FORGE_STATES[readinessOf({ ...status, problems })],
    description: problems[0] ? `stalled: ${problems[0].code}` : description,
  };
}

async function connect(setting: ForgeSetting): Promise<Forge> {
  const { openForge } = await import('../../adapters/forges/open.js');
  const token = 'token_env' in setting ? { env: setting.token_env } : { file: setting.token_file };
  return openForge(setting, await readSecret(token, 'forge_token_missing'), 0);
}

export class CommitStatusReporter {
  readonly #setting: Setting<ForgeSetting>;
  /** The last status that the forge accepted. */
  readonly #lastSent: Setting<{ setting: ForgeSetting; commit: string; status: CommitStatus }>;
  #latest: Status | undefined;
  readonly #sending = new Mutex();
  #fault: unknown;

  constructor(
    store: Store,
    private readonly following: Following,
    private readonly onFault: (error: unknown) => void,
  ) {
    this.#setting = new Setting(store, 'forge');
    this.#lastSent = new Setting(store, 'forge_told');
  }

  set({ token_env = 'STATION_FORGE_TOKEN', token_file, ...request }: ForgeRequest): ForgeSetting {
    const { name, url } = this.following;
    const address = addressOf(request, url, 'give --api and --repo');
    if (name.toLowerCase() === 'verify')
      throw new StationError('usage', 'a station named verify would overwrite the check of pull requests');
    if (!/^[a-z_]\w*$/i.test(token_env) || FORGE_TOKEN.test(token_env))
      throw new StationError('usage', '--token-env takes the name of a variable, not its value');
    const setting = { ...address, ...(token_file ? { token_file } : { token_env }) };
    this.#setting.set(setting);
    return setting;
  }

  tokenFile(): string | undefined {
    const setting = this.#setting.get();
    return setting && 'token_file' in setting ? setting.token_file : undefined;
  }

  unset(): void {
    this.#setting.clear();
  }

  /** The forge that is set up, if one is. */
  async forge(): Promise<Forge | undefined> {
    const setting = this.#setting.get();
    return setting && connect(setting);
  }

  /** If several passes end while a request is in flight, only the last one's status is sent. */
  report(status: Status): void {
    this.#latest = status;
    void this.#sending.run(() =>
      this.#sendLatest().catch((error: unknown) => {
        this.#fault = error;
        this.onFault(error);
      }),
    );
  }

  /** Waits until the forge has answered. Returns the error, if the last try failed. */
  settled(): Promise<unknown> {
    return this.#sending.run(() => this.#fault);
  }

  async #sendLatest(): Promise<void> {
    const latest = this.#latest;
    if (!latest) return;
    this.#latest = this.#fault = undefined;
    const setting = this.#setting.get();
    // The status of this name is now another station's.
    if (!setting || !latest.commit || latest.problems.some(({ code }) => code === 'name_taken')) return;
    const update = { setting, commit: latest.commit, status: commitStatusOf(latest) };
    if (same(update, this.#lastSent.get())) return;
    const forge = await connect(setting);
    // A request that appears to fail may still have been applied, so the previous status can no longer be assumed.
    this.#lastSent.clear();
    await forge.setStatus(update.commit, { ...update.status, branch: this.following.branch });
    this.#lastSent.set(update);
  }
}
