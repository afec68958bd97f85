// How many calls each caller has made of each environment in the last minute.
import { LRUCache } from 'lru-cache';
import type { Environment } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { count } from '../../schemas/text.js';

const MINUTE_MS = 60_000;

export class Rates {
  readonly #windows = new LRUCache<string, { times: number[]; refused: boolean }>({
    ttl: MINUTE_MS,
    ttlAutopurge: true,
  });

  /** Counts a call, or refuses it. `repeated` says that the caller's previous call was refused too. */
  count(
    { id, calls_per_minute: most }: Environment,
    caller: string,
  ): { refusal: StationError; repeated: boolean } | undefined {
    if (most === undefined) return undefined;
    const [key, now] = [`${id} ${caller}`, performance.now()];
    const { times = [], refused = false } = this.#windows.get(key) ?? {};
    while ((times[0] ?? now) <= now - MINUTE_MS) times.shift();
    const blocking = times.at(-most);
    this.#windows.set(key, { times, refused: blocking !== undefined });
    if (blocking === undefined) return void times.push(now);
    const seconds = Math.ceil((blocking + MINUTE_MS - now) / 1000);
    const message = `${id} allows each caller ${count(most, 'call')} a minute; the next can be made in ${seconds} s`;
    return { refusal: new StationError('rate_limited', message), repeated: refused };
  }
}
