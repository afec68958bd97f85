// What the adapters' HTTP clients share.
import { messageOf } from '../schemas/errors.js';

export const REDIRECTS = [301, 302, 303, 307, 308];

export const isLoopback = ({ hostname }: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);

/** When a host name has several addresses, Node wraps their errors in one that has no message. */
export function connectionFailure(error: unknown): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}
