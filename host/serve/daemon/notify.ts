// Notifies a chat or pager when the outcome changes. Delivery is best effort: the status branch is the record.
import { setTimeout as sleep } from 'node:timers/promises';
import { fetchOnce } from '../../../adapters/network.js';
import { readOptionalSecret } from '../../../adapters/secret.js';
import { publishedName } from '../../../reconciler/plan/subject.js';
import type { PassReport } from '../../../reconciler/reconciler.js';
import { notReady } from '../../../reconciler/report/readiness.js';
import { short } from '../../../schemas/digest.js';
import type { SecretSource } from '../../../schemas/documents.js';
import { messageOf, type Problem, StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { Mutex } from '../../../schemas/semaphore.js';
import { clip, plain } from '../../../schemas/text.js';

export type NotifyResult = 'sent' | 'dropped';

/** The address is a secret, so no message quotes it. */
export async function readNotifyUrl(source: SecretSource): Promise<URL | undefined> {
  const text = await readOptionalSecret(source, 'secret_unusable');
  if (text === undefined) return undefined;
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new StationError('secret_unusable', 'the notification address must be an HTTP(S) URL with no user name');
}

/** In Slack `<` starts a mention or a link even in a code span, and any backtick ends the span. */
function chatSpan(text: string): string {
  const line = clip(plain(text), LIMITS.notify_line_chars).replaceAll('`', "'");
  return `\`${line.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')}\``;
}

export function passNotification(report: PassReport): string {
  const { station, state, commit, problems, changes, suspended } = report;
  const told = new Set(changes.map(({ plugin, outcome }) => `${plugin} ${outcome}`));
  const lines = [
    ...problems.map(({ code, message }) => `${code}: ${message}`),
    ...changes.map(({ summary }) => summary),
    ...notReady(report)
      .filter((one) => !told.has(`${publishedName(one.subject)} ${one.state}`))
      .map((one) => `${one.name} is ${one.state}: ${one.reason}`),
    ...report.environments
      .filter((one) => one.blocked_by)
      .map(
        ({ id, blocked_by = [] }) =>
          `the environment ${id} blocks every call while ${blocked_by.join(' or ')} is revoked`,
      ),
  ];
  const more = lines.length - LIMITS.notify_lines;
  const text = [
    `${chatSpan(station)} is ${state}${commit ? ` at ${short(commit)}` : ''}${suspended ? ', and suspended' : ''}`,
    ...lines.slice(0, LIMITS.notify_lines).map(chatSpan),
    ...(more > 0 ? [`and ${more} more`] : []),
  ].join('\n');
  return JSON.stringify({ text, station, state, commit, problems, changes });
}

/** For a station that has become unable to serve calls, or able again. */
export function readinessNotification(station: string, fault: Problem | undefined): string {
  const text = `${chatSpan(station)} ${fault ? `cannot serve calls\n${chatSpan(`${fault.code}: ${fault.message}`)}` : 'serves calls again'}`;
  return JSON.stringify({
    text,
    station,
    state: fault ? 'unready' : 'serving',
    commit: null,
    problems: fault ? [fault] : [],
    changes: [],
  });
}

export class Notifier {
  readonly #sending = new Mutex();
  #queued = 0;

  constructor(
    private readonly address: SecretSource,
    private readonly onResult: (result: NotifyResult, why?: string) => void,
  ) {}

  /** Returns at once. Notifications go out one at a time, in order. */
  notify(body: string): void {
    if (this.#queued >= LIMITS.notify_queue) return this.onResult('dropped', 'too many are waiting');
    this.#queued++;
    void this.#sending
      .run(() => this.#deliver(body))
      .catch((error: unknown) => this.onResult('dropped', messageOf(error)))
      .finally(() => this.#queued--);
  }

  /** How many are neither sent nor dropped yet. */
  get queued(): number {
    return this.#queued;
  }

  settled(): Promise<void> {
    return this.#sending.run(() => {});
  }

  async #deliver(body: string): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const url = await readNotifyUrl(this.address);
      if (!url) return;
      const status = await post(url, body);
      if (status !== undefined && status < 300) return this.onResult('sent');
      const transient = status === undefined || status === 429 || status >= 500;
      if (!transient || attempt === LIMITS.notify_attempts)
        return this.onResult('dropped', status ? `the receiver answered ${status}` : 'the receiver did not answer');
      await sleep(LIMITS.notify_retry_ms * 4 ** (attempt - 1));
    }
  }
}

/** Returns the HTTP status, or undefined if there was no response. */
async function post(url: URL, body: string): Promise<number | undefined> {
  const signal = AbortSignal.timeout(LIMITS.notify_timeout_ms);
  const headers = { 'content-type': 'application/json' };
  const response = await fetchOnce(url, { method: 'POST', headers, body, signal }).catch(() => {});
  await response?.body?.cancel().catch(() => {});
  return response?.status;
}
