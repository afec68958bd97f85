import type { KeyObject } from 'node:crypto';
import { join } from 'node:path';
import type { StatusBranch, StatusCommit } from '../../reconciler/ports.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { GitConnection } from './connection.js';
import { Draft } from './draft.js';
import { Mirror } from './mirror.js';
import { encodePack, parseCommit } from './objects.js';
import type { Remote } from './remote.js';
import { publicKeyText, sshSignature } from './ssh-signature.js';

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
}

/** An OpenSSH public key, with the incarnation as its comment. */
export function identityOf({ key, incarnation }: Omit<StatusSigner, 'station'>): string {
  return [publicKeyText(key), incarnation].filter(Boolean).join(' ');
}

/** The branch `status/<station>`. `mirror` is a folder that may be deleted at any time. */
export function gitStatusBranch(options: { remote: Remote; mirror: string } & StatusSigner): StatusBranch {
  const branch = `status/${options.station}`;
  const connection = new GitConnection(options.remote);
  const mirror = new Mirror(connection, branch, join(options.mirror, 'status.git'), 1);

  /** The tip that this process has just pushed. */
  let pushed: string | undefined;

  async function appendTo(tip: string | undefined, commits: StatusCommit[], adopted?: string): Promise<void> {
    const last = await lastReport(mirror, tip);
    if (last && last.identity !== identityOf(options) && !(adopted && last.identity.startsWith(adopted))) {
      throw new StationError('name_taken', `another station reports to ${branch}`);
    }
    const unsent = commits.slice(commits.findIndex(({ id }) => id === last?.id) + 1);

    const draft = new Draft(mirror);
    let head = tip;
    let tree = tip && parseCommit(tip, await mirror.read('commit', tip)).tree;
    for (const commit of unsent) {
      const edits = Object.entries(commit.files).map(([path, text]) => ({ path, bytes: Buffer.from(text) }));
      tree = await draft.overlay(tree, edits, true);
      head = draft.add({ type: 'commit', bytes: signedCommit(commit, tree, head, options) });
    }
    if (!head || head === tip) return;

    await connection.push(branch, tip, head, encodePack(draft.objects));
    // Status is never read back, so the mirror needs no files' contents.
    const withoutBlobs = draft.objects.filter(({ type }) => type !== 'blob');
    await mirror.extend(head, withoutBlobs);
    pushed = head;
  }

  return {
    reporter: async () => (await lastReport(mirror, await mirror.sync()))?.identity,
    async append(commits, adopted) {
      if (commits.length === 0) return;
      // The branch has usually not moved since. If it has, the push fails, and the remote is asked where it is.
      const expected = pushed;
      pushed = undefined;
      if (expected) await appendTo(expected, commits, adopted).catch(() => {});
      if (pushed) return;
      let tip = await mirror.sync();
      for (let attempt = 1; ; attempt++) {
        try {
          return await appendTo(tip, commits, adopted);
        } catch (error) {
          const refused = error instanceof StationError && error.code === 'push_refused';
          if (!refused || attempt === LIMITS.git_push_attempts) throw error;
          // Only a push that lost a race is worth making again.
          const previous = tip;
          tip = await mirror.sync();
          if (tip === previous) throw error;
        }
      }
    },
  };
}

/** The newest commit that a station made. That is the tip, unless a person has written to the branch. */
async function lastReport(mirror: Mirror, tip: string | undefined): Promise<Stamp | undefined> {
  let oid = tip;
  for (let depth = 0; oid && depth < LIMITS.status_lookback_commits; depth++) {
    if (depth === 1) await mirror.deepen(LIMITS.status_lookback_commits);
    const bytes = await mirror.read('commit', oid);
    const stamp = stampOf(bytes.toString());
    if (stamp) return stamp;
    [oid] = parseCommit(oid, bytes).parents;
  }
  return undefined;
}

function signedCommit(commit: StatusCommit, tree: string, parent: string | undefined, signer: StatusSigner): Buffer {
  const { station, key } = signer;
  const who = `${station} <${station}@station.invalid> ${Math.floor(Date.parse(commit.time) / 1000)} +0000`;
  const header = `tree ${tree}\n${parent ? `parent ${parent}\n` : ''}author ${who}\ncommitter ${who}\n`;
  const message = `\n${commit.message}\nReport-Id: ${commit.id}\nStation-Key: ${identityOf(signer)}\n`;
  const signature = sshSignature(key, Buffer.from(header + message));
  return Buffer.from(`${header}gpgsig ${signature.replaceAll('\n', '\n ')}\n${message}`);
}
