// Requests to the daemon, and the session that they carry.
import type { Endpoints } from '../host/serve/ui/api.js';
import type { Problem } from '../schemas/errors.js';

export type Name = keyof Endpoints;
export type RequestOf<N extends Name> = Parameters<Endpoints[N]['answer']>[1];
export type ResultOf<N extends Name> = Awaited<ReturnType<Endpoints[N]['answer']>>;

/** `unreachable` is the page's own code: the daemon gave no answer. */
export type Failure = Omit<Problem, 'code'> & { code: Problem['code'] | 'unreachable' };

/** A proxy may serve several stations below one origin. */
const SESSION = `session ${location.pathname}`;

export const session = {
  get: (): string | null => localStorage.getItem(SESSION),
  set: (secret: string): void => localStorage.setItem(SESSION, secret),
  clear: (): void => localStorage.removeItem(SESSION),
};

class RequestFailed extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

export function failureOf(error: unknown): Failure {
  if (error instanceof RequestFailed) return error.failure;
  return { code: 'unreachable', message: 'the station does not answer', hint: 'check that `station serve` is running' };
}

export async function request<N extends Name>(
  name: N,
  fields: RequestOf<N>,
  signal?: AbortSignal,
): Promise<ResultOf<N>> {
  const response = await fetch(`api/${name}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', authorization: `Bearer ${session.get() ?? ''}` },
    body: JSON.stringify(fields),
    signal,
  });
  if (response.status === 500)
    throw new RequestFailed({
      code: 'internal',
      message: 'the station hit an unexpected error',
      hint: 'its log says why',
    });
  const { result, error } = (await response.json()) as { result: ResultOf<N>; error?: Problem };
  if (error) throw new RequestFailed(error);
  return result;
}
