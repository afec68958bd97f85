// Gives the requests of one played call the answers that its sample holds.
import { StationError } from '../../../schemas/errors.js';
import { mapping, text } from '../../../schemas/guards.js';
import type { Json } from '../../../schemas/json.js';
import type { Exchange, Sample } from '../../../station/samples/sample.js';

export interface Request {
  service: string;
  request: Json;
}

/** The method and path of a request to an http Service. */
export function httpLineOf(request: Json): { method: string; path: string } | undefined {
  const { method = 'GET', path } = mapping(request) ? request : {};
  return text(method) && text(path) && path.startsWith('/') ? { method: method.toUpperCase(), path } : undefined;
}

/** Words with digits in them are likely to be ids and times, which differ from one run to the next. */
const withoutIds = (summary: string): string => summary.replace(/[\w-]*\d[\w-]*/g, '0');

export class Answers {
  readonly requests: Request[] = [];
  /** Whether any request has gone without an answer. */
  lacked = false;
  readonly #unused: Exchange[];

  /** A server that is kept may have asked for something only once, in another call. So `others` can answer too. */
  constructor(
    private readonly own: Exchange[],
    private readonly others: Sample[],
  ) {
    this.#unused = [...own];
  }

  to(service: string, request: Json): Json | undefined {
    this.requests.push({ service, request });
    const line = httpLineOf(request);
    const summary = line && `${line.method} ${line.path}`;
    const fits = (one: Exchange): boolean => one.service === service && one.summary === (summary ?? one.summary);
    const resembles = (one: Exchange): boolean =>
      one.service === service && withoutIds(one.summary) === withoutIds(summary ?? '');
    const found =
      this.#take(fits) ??
      this.#take(resembles) ??
      this.own.findLast(fits) ??
      (summary === undefined ? undefined : this.others.flatMap(({ exchanges }) => exchanges).find(fits));
    this.lacked ||= !found;
    if (found && 'error' in found) throw StationError.from(found.error);
    return found?.answer;
  }

  #take(fits: (exchange: Exchange) => boolean): Exchange | undefined {
    const index = this.#unused.findIndex(fits);
    return index < 0 ? undefined : this.#unused.splice(index, 1)[0];
  }
}
