// One session with a remote MCP server, for one holder. Like a process, it gets one call at a time.
import { unlessAborted } from '../../schemas/abort.js';
import { type Holder, SHARED } from '../../schemas/callers.js';
import type { RemoteAccess } from '../../schemas/documents.js';
import { type Code, problemOf, StationError } from '../../schemas/errors.js';
import { stringifyExact } from '../../schemas/exact-json.js';
import { same } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import { callerSecrets, hasCallerCredentials } from '../../schemas/remote.js';
import type { ServerAnswer } from '../../schemas/server-answer.js';
import type { ServerListing } from '../../schemas/server.js';
import type { RemoteClient, Remotes, RemoteStart } from '../ports/mcp.js';
import type { Station } from '../station.js';
import { accountOf, type CredentialUse, signInRequired } from './credentials.js';
import { signedInStart } from './remote-start.js';
import { type Exchange, exchange } from './server-exchange.js';
import { type ListingDifference, listingDifferences } from './server-pins.js';

export interface RemoteCall extends Exchange {
  use: CredentialUse;
  remote: RemoteAccess;
  holder: Holder;
}

const sizeOf = (value: unknown): number => Buffer.byteLength(stringifyExact(value));

const REFUSALS: Code[] = ['server_unauthorized', 'server_forbidden', 'sign_in_required'];

export class RemoteSession {
  #client: RemoteClient | undefined;
  #headers: RemoteStart['headers'] | undefined;
  #compared: { listing: ServerListing; differences: ListingDifference[] } | undefined;

  constructor(
    private readonly remotes: Remotes,
    private readonly deps: Pick<Station, 'credentials' | 'remoteChecks'>,
  ) {}

  memoryBytes(): number {
    return LIMITS.remote_session_bytes;
  }

  /** If it throws, the caller must end this session. */
  async serve(call: RemoteCall): Promise<ServerAnswer> {
    const { use, remote, holder } = call;
    try {
      return await this.#serve(call);
    } catch (error) {
      const { code, message } = problemOf(error);
      const account = remote.oauth ? accountOf(remote.oauth, holder) : callerSecrets(use.grant).length > 0 && holder;
      const isSharedRefused = (!account || account === SHARED) && REFUSALS.includes(code);
      if (code === 'server_unreachable' || isSharedRefused) this.deps.remoteChecks.suspect(use.manifest.id);
      throw code === 'server_unauthorized' && account ? signInRequired(use.manifest.id, account, message) : error;
    }
  }

  async #serve(call: RemoteCall): Promise<ServerAnswer> {
    const { use, remote, holder, request, broker } = call;
    const start = await unlessAborted(signedInStart(this.deps.credentials, use, remote, holder), broker.signal);
    const effect = broker.begin(`${remote.url} ${request.method}`);
    try {
      effect?.charge(sizeOf(request.params));
      // A server that has forgotten the session has not acted on the request.
      const answer = await this.#ask(call, start).catch((error: unknown) =>
        this.#client?.wasForgotten() ? this.#ask(call, start) : Promise.reject(error),
      );
      effect?.charge(sizeOf(answer.output));
      effect?.end();
      return answer;
    } catch (error) {
      effect?.end(problemOf(error).code);
      throw error;
    }
  }

  async end(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    await client?.end();
  }

  async #ask(call: RemoteCall, start: RemoteStart): Promise<ServerAnswer> {
    call.broker.signal.throwIfAborted();
    if (!this.#client?.alive() || !same(start.headers, this.#headers)) await this.end();
    this.#headers = start.headers;
    const client = (this.#client ??= await this.remotes.connect(start));
    return exchange(client, call, async () => this.#requireUnchanged(await client.listing(), call));
  }

  /** K9. A remote server changes without a commit, so only what has changed is refused. */
  #requireUnchanged(listing: ServerListing, { use, holder, request }: RemoteCall): void {
    if (this.#compared?.listing !== listing) {
      this.#compared = { listing, differences: listingDifferences(listing, use.manifest) };
      this.deps.remoteChecks.noteListing(
        use,
        hasCallerCredentials(use.grant) ? holder : SHARED,
        this.#compared.differences,
      );
    }
    const own = this.#compared.differences.find(
      ({ method, name }) => method === request.method && name === request.params['name'],
    );
    if (own)
      throw new StationError(
        'tools_differ',
        `the server has changed: it ${own.text}, so the call is refused until that is reviewed`,
        {
          hint: 'an operator can run `station pin`, and review the difference',
        },
      );
  }
}
