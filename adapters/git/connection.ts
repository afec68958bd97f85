// The operations on a git remote: list branches, download one, and push.
import fs from 'node:fs';
import { isAbsolute } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { Readable } from 'node:stream';
import type { HttpClient } from 'isomorphic-git';
import { messageOf, StationError, type Code } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, plain } from '../../schemas/text.js';
import { httpTransport } from './http-transport.js';
import { localTransport } from './program.js';
import { isOid } from './objects.js';
import { FLUSH, packet, payloads } from './packets.js';
import { isSsh, type Remote } from './remote.js';
import { sshTransport } from './ssh-transport.js';
import type { Transport } from './transport.js';

/** isomorphic-git needs an HTTP URL. This one is never contacted: the transport has the real address. */
const PLACEHOLDER = 'http://remote.invalid/repo';
const HEADS = 'refs/heads/';
const NO_COMMIT = '0'.repeat(40);
const REPORT_BAND = 1;

export class GitConnection {
  private readonly transport: Transport;

  constructor(readonly remote: Remote) {
    const { url } = remote;
    this.transport = isAbsolute(url) ? localTransport(url) : isSsh(url) ? sshTransport(remote) : httpTransport(remote);
  }

  /** The tip of each branch whose name starts with `prefix`. */
  async branches(prefix: string): Promise<Map<string, string>> {
    const { listServerRefs } = await import('isomorphic-git');
    const http = httpPlugin(this.transport);
    const refs = await listServerRefs({ http, url: PLACEHOLDER, prefix: HEADS + prefix }).catch(this.rethrow);
    return new Map(refs.map(({ ref, oid }) => [ref.slice(HEADS.length), oid]));
  }

  /** Adds the branch to a mirror as a new pack, and returns its tip. History up to the ref `have` is skipped. */
  async download(
    branch: string,
    have: string,
    mirror: { gitdir: string; cache: object; depth?: number },
  ): Promise<string> {
    const { fetch } = await import('isomorphic-git');
    const http = httpPlugin(this.transport);
    const options = { fs, http, url: PLACEHOLDER, singleBranch: true, ref: have, remoteRef: HEADS + branch };
    const { fetchHead } = await fetch({ ...options, ...mirror });
    if (!fetchHead || !isOid(fetchHead)) throw new Error(`the branch ${branch} went away`);
    return fetchHead;
  }

  /**
   * Moves a branch only if it is still at `from`. The request is built here because isomorphic-git's push needs each
   * object as a loose file, and then walks the whole tree to find them again.
   */
  async push(branch: string, from: string | undefined, to: string, pack: Buffer): Promise<void> {
    const service = 'git-receive-pack';
    const command = packet(`${from ?? NO_COMMIT} ${to} ${HEADS}${branch}\0 report-status side-band-64k`);
    const body = Buffer.concat([command, FLUSH, pack]);
    const { report, remarks } = await this.transport({ service, body }).then(readPushAnswer).catch(this.rethrow);
    if (report.includes(`ok ${HEADS}${branch}`)) return;
    const reasons = report.filter((line) => line !== 'unpack ok').map((line) => line.replace(/^ng \S+ /, ''));
    throw await this.remoteError('push_refused', `refused the push to ${branch}`, [...reasons, remarks].join('\n'));
  }

  /** Rethrows a StationError as it is, and reports any other error as an unusable answer from the remote. */
  readonly rethrow = async (error: unknown): Promise<never> => {
    if (error instanceof StationError) throw error;
    throw await this.remoteError('remote_unreachable', 'sent an answer that cannot be used', messageOf(error));
  };

  /** An error that quotes the remote. The token is removed, since the text goes into logs and status. */
  private async remoteError(code: Code, what: string, text: string): Promise<StationError> {
    const token = await this.remote.token();
    const line = (token ? text.replaceAll(token, '[token]') : text).trim().replaceAll(/\s*\n\s*/g, '; ');
    return new StationError(code, clip(plain(`${this.remote.url} ${what}: ${line}`), LIMITS.error_chars));
  }
}

function readPushAnswer(answer: Buffer): { report: string[]; remarks: string } {
  const packets = payloads(answer);
  const band = (isReport: boolean): Buffer =>
    Buffer.concat(packets.filter(([id]) => (id === REPORT_BAND) === isReport).map((data) => data.subarray(1)));
  return { report: payloads(band(true)).map((line) => line.toString().trim()), remarks: band(false).toString() };
}

function httpPlugin(transport: Transport): HttpClient {
  const service = 'git-upload-pack';
  return {
    async request({ url, headers, body }) {
      const protocol = headers?.['Git-Protocol'];
      const answer = body
        ? await transport({ service, protocol, body: await buffer(Readable.from(body)) })
        : usableRefList(await transport({ service, protocol }));
      return {
        url,
        statusCode: 200,
        statusMessage: 'OK',
        headers: { 'content-type': `application/x-${service}-${body ? 'result' : 'advertisement'}` },
        body: Readable.from([answer])[Symbol.asyncIterator](),
      };
    },
  };
}

/** Refuses a repo that cannot be mirrored, and repairs the ref list of an empty repo or a dangling HEAD. */
function usableRefList(answer: Buffer): Buffer {
  const lines = payloads(answer).map((line) => line.toString());
  if (lines.some((line) => /(^| )object-format=sha256\b/.test(line))) {
    throw new StationError('remote_unsupported', 'the repo names its objects by SHA-256');
  }
  if (lines.some((line) => line.startsWith('shallow '))) {
    throw new StationError('remote_unsupported', 'the repo is a shallow clone, so its history cannot be checked', {
      hint: 'run `git fetch --unshallow` in it, or follow the repo that it was cloned from',
    });
  }
  // isomorphic-git fails on a list with no line, and on one that does not say where HEAD points.
  const [banner = '', first = `${NO_COMMIT} capabilities^{}\0`, ...rest] = lines;
  if (!first.includes('\0') || first.includes('symref=HEAD:')) return answer;
  const repaired = first.replace('\0', `\0symref=HEAD:${HEADS}unborn `);
  return Buffer.concat([packet(banner), FLUSH, packet(repaired), ...rest.map(packet), FLUSH]);
}
