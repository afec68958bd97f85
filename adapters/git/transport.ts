import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { FLUSH, packet } from './packets.js';

export type GitService = 'git-upload-pack' | 'git-receive-pack';

/** One round of git's stateless protocol. Without a body it asks the service to list its refs. */
export interface Exchange {
  service: GitService;
  body?: Buffer;
  /** The protocol version to ask for, as the Git-Protocol header gives it. A transport may ignore it. */
  protocol?: string;
}

/** Gives the whole answer, in the form that smart HTTP has, or fails with a StationError. */
export type Transport = (exchange: Exchange) => Promise<Buffer>;

/** A service's own list of refs, under the banner that smart HTTP gives it. */
export function refList(service: GitService, refs: Buffer): Buffer {
  return Buffer.concat([packet(`# service=${service}\n`), FLUSH, refs]);
}

export async function collect(answer: AsyncIterable<Buffer>, url: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of answer) {
    size += chunk.length;
    if (size > LIMITS.git_response_bytes) {
      throw new StationError('remote_unreachable', `${url} sent more than ${LIMITS.git_response_bytes} bytes`, {
        hint: 'keep the config in a smaller repo',
      });
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export function silence(): Error {
  return new Error(`no answer for ${LIMITS.git_idle_ms / 1000} s`);
}
