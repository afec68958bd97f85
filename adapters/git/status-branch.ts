import type { KeyObject } from 'node:crypto';
import { type Delivery, NO_REPORT, type StatusBranch, type StatusCommit } from '../../reconciler/ports.js';
import { messageOf, problemOf, StationError } from '../../schemas/errors.js';
import { mapping, text } from '../../schemas/guards.js';
import { LIMITS } from '../../schemas/limits.js';
import { parseJson } from '../fallible.js';
import { FetchError, GitConnection } from './connection.js';
import { Draft } from './draft.js';
import { isOid, parseCommit, readFolder } from './objects.js';
import type { Remote } from './remote.js';
import { publicKeyText, sshSignature } from './ssh-signature.js';
import { StatusMirror } from './status-mirror.js';

/** The trailers with which a station ends each of its commits. `identity` is `key` with the station's incarnation. */
export interface Stamp {
  id: string;
  key: string;
  identity: string;
}

/** The pattern is anchored at the end of the commit, so text from a config repo or a plugin cannot forge it. */
export function stampOf(commit: string): Stamp | undefined {
  const [, id, identity, key] = /\nReport-Id: (.+)\nStation-Key: ((\S+ \S+).*)\n$/.exec(commit) ?? [];
  return id && identity && key ? { id, identity, key } : undefined;
}

interface StatusSigner {
  station: string;
  key: KeyObject;
  incarnation?: string;
  /** As `Name <address>`, for a host that refuses commits by addresses that it does not know. */
  author?: string;
}

/** An OpenSSH public key, with the incarnation as its comment. */
export function identityOf({ key, incarnation }: Omit<StatusSigner, 'station'>): string {
  return [publicKeyText(key), incarnation].filter(Boolean).join(' ');
}

/** The branch `status/<station>`. `mirror` is a folder that may be deleted at any time. */
export function gitStatusBranch(options: { remote: Remote; mirror: string } & StatusSigner): StatusBranch {
  const branch = `status/${options.station}`;
  const mirror = new StatusMirror(new GitConnection(options.remote), branch, options.mirror);

  /** Whether the last attempt ended in a push. A new process assumes so. */
  let pushed = true;

  /** Why no report of this station may follow the `last` one, if so. */
  async function rivalOf(
    last: LastReport | undefined,
    { adopted, delivered, sequence, unsent }: Delivery & { unsent: StatusCommit[] },
  ): Promise<string | undefined> {
    if (!last || (adopted && last.identity.startsWith(adopted))) return undefined;
    if (last.identity !== identityOf(options))
      return `another station reports to ${branch}, with the key ${last.identity}`;
    const isKnown = last.id === delivered || unsent.some(({ id }) => id === last.id);
    // A lower number means that the branch was wound back, which an audit shows.
    const isCopied = !isKnown && Number((await statusIn(mirror, last.tree))['sequence']) > sequence;
    return isCopied ? `a copy of this home has reported to ${branch}` : undefined;
  }

  async function appendTo(tip: string | undefined, commits: StatusCommit[], delivery: Delivery): Promise<void> {
    const last = await lastReport(mirror, tip);
    const rival = await rivalOf(last, { ...delivery, unsent: commits });
    if (rival) throw new StationError('name_taken', rival);
    const unsent = commits.slice(commits.findIndex(({ id }) => id === last?.id) + 1);

    const draft = new Draft(mirror);
    let head = tip;
    let tree = tip && parseCommit(tip, await mirror.read('commit', tip)).tree;
    for (const commit of unsent) {
      const edits = Object.entries(commit.files).map(([path, content]) => ({ path, bytes: Buffer.from(content) }));
      tree = await draft.overlay(tree, edits, true);
      head = draft.add({ type: 'commit', bytes: signedCommit(commit, tree, head, options) });
    }
    if (!head || head === tip) return;
    await mirror.push(tip, head, draft.objects);
    pushed = true;
  }

  return {
    async reporter(delivery) {
      const tip = await mirror.sync();
      const last = await lastReport(mirror, tip);
      if (!last) return undefined;
      const { trusted_commit, authority } = await statusIn(mirror, last.tree);
      return {
        identity: last.identity,
        rival: await rivalOf(last, delivery),
        trusted: text(trusted_commit) && isOid(trusted_commit) ? trusted_commit : undefined,
        has_signers: authority === 'signers',
      };
    },
    async append(commits, delivery, onDeleted) {
      // The branch has usually not moved since. If it has, the push fails, and the remote is asked where it is.
      const expected = commits.length > 0 && pushed ? mirror.tip : undefined;
      pushed = false;
      const failure: unknown =
        expected && (await appendTo(expected, commits, delivery).catch((error: unknown) => error));
      if (failure instanceof FetchError) throw failure;
      if (pushed) return;
      let tip = await mirror.sync();
      if (tip === expected && failure instanceof StationError && failure.code === 'push_refused') throw failure;
      if (!tip && (mirror.tip ?? (delivery.sequence > 0 && delivery.delivered !== NO_REPORT))) {
        tip = await mirror.putBack().catch((error: unknown) => {
          throw new StationError('push_refused', `${branch} was deleted, and cannot be put back: ${messageOf(error)}`);
        });
        onDeleted(tip !== undefined);
      }
      for (let attempt = 1; commits.length > 0; attempt++) {
        try {
          return await appendTo(tip, commits, delivery);
        } catch (error) {
          if (problemOf(error).code !== 'push_refused' || attempt === LIMITS.git_push_attempts) throw error;
          // Only a push that lost a race is worth making again.
          const previous = tip;
          tip = await mirror.sync();
          if (tip === previous || !tip) throw error;
        }
      }
    },
  };
}

type LastReport = Stamp & { tree: string };

/** The newest commit that a station made. That is the tip, unless a person has written to the branch. */
async function lastReport(mirror: StatusMirror, tip: string | undefined): Promise<LastReport | undefined> {
  for (let oid = tip; oid;) {
    const bytes = await mirror.read('commit', oid);
    const [stamp, { tree, parent }] = [stampOf(bytes.toString()), parseCommit(oid, bytes)];
    if (stamp) return { ...stamp, tree };
    oid = parent;
  }
  return undefined;
}

/** Anyone who can push may have written it. */
async function statusIn(mirror: StatusMirror, tree: string): Promise<Record<string, unknown>> {
  const file = (await readFolder(mirror, tree)).get('status.json');
  const status = file && parseJson(String(await mirror.read('blob', file.oid)));
  return mapping(status) ? status : {};
}

function signedCommit(commit: StatusCommit, tree: string, parent: string | undefined, signer: StatusSigner): Buffer {
  const { station, key, author = `${station} <${station}@station.invalid>` } = signer;
  const who = `${author} ${Math.floor(Date.parse(commit.time) / 1000)} +0000`;
  const header = `tree ${tree}\n${parent ? `parent ${parent}\n` : ''}author ${who}\ncommitter ${who}\n`;
  const message = `\n${commit.message}\nReport-Id: ${commit.id}\nStation-Key: ${identityOf(signer)}\n`;
  const signature = sshSignature(key, Buffer.from(header + message));
  return Buffer.from(`${header}gpgsig ${signature.replaceAll('\n', '\n ')}\n${message}`);
}
