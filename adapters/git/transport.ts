import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { readAtMost } from '../streams.js';
import { FLUSH, packet } from './packets.js';

export type GitService = 'git-upload-pack' | 'git-receive-pack';

/** One round of git's stateless protocol. Without a body it asks the service to list its refs. */
interface Exchange {
  service: GitService;
  body?: Buffer;
  /** The protocol version to ask for, as the Git-Protocol header gives it. A transport may ignore it. */
  protocol?: string;
}

/** Returns the whole response in smart HTTP's format, or fails with a StationError. */
export type Transport = (exchange: Exchange) => Promise<Buffer>;

/** Adds smart HTTP's header line to a service's list of refs. */
export function refList(service: GitService, refs: Buffer): Buffer {
  return Buffer.concat([packet(`# service=${service}\n`), FLUSH, refs]);
}

export function unreachable(message: string, hint?: string): StationError {
  return new StationError('remote_unreachable', message, { hint });
}

export function collect(answer: AsyncIterable<Buffer>, url: string): Promise<Buffer> {
  const message = `${url} sent more than ${LIMITS.git_response_bytes} bytes`;
  return readAtMost(answer, LIMITS.git_response_bytes, unreachable(message, 'keep the config in a smaller repo'));
}

export function idleTimeout(): Error {
  return new Error(`no answer for ${LIMITS.git_idle_ms / 1000} s`);
}
