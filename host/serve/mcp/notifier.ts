// The notifications that a client gets during one call.
import { isSpecType } from '@modelcontextprotocol/server';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { eventText, type OperationEvent } from '../../owner/context.js';
import type { Incoming, McpSession } from './session.js';

const LOG_LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'];

export class Notifier {
  #incoming: Incoming | undefined;
  #repeat: NodeJS.Timeout | undefined;
  /** How many steps of progress the station has reported itself. Progress must rise, so a server's counts on from there. */
  #ownSteps = 0;

  constructor(private readonly session: McpSession) {}

  /** Notifications go with this request, until `detach`. */
  attach(incoming: Incoming): void {
    this.#incoming = incoming;
  }

  detach(): void {
    this.#incoming = undefined;
    clearTimeout(this.#repeat);
  }

  tell(event: OperationEvent): void {
    if (event.type !== 'server_notification') return this.#ownProgress(eventText(event));
    const { plugin, method, params } = event;
    if (method === 'notifications/progress') return this.#serverProgress(params);
    if (method === 'notifications/message') return this.#log(plugin, params);
    // In the newer protocol, changes go only to a stream of their own.
    if (this.#incoming?.modern) return;
    if (method === 'notifications/resources/list_changed') return this.#send(method, {});
    for (const [uri, subscribed] of this.session.subscriptions)
      if (subscribed.plugin === plugin && subscribed.uri === params['uri']) this.#send(method, { uri });
  }

  #send(method: string, params: Record<string, unknown>): void {
    this.#incoming?.context.mcpReq.notify({ method, params }).catch(() => {});
  }

  #progress(params: object): void {
    clearTimeout(this.#repeat);
    const progressToken = this.#incoming?.context.mcpReq._meta?.progressToken;
    if (progressToken !== undefined) this.#send('notifications/progress', { ...params, progressToken });
  }

  /** It is repeated, since clients time out on a call that stays silent. */
  #ownProgress(message: string): void {
    this.#progress({ progress: ++this.#ownSteps, message });
    if (this.#incoming) this.#repeat = setTimeout(() => this.#ownProgress(message), LIMITS.mcp_progress_ms);
  }

  #serverProgress(params: Record<string, Json>): void {
    const { progress, total, message } = params as { progress: number; total?: number; message?: string };
    const offset = this.#ownSteps > 0 ? this.#ownSteps + 1 : 0;
    this.#progress({ progress: progress + offset, total: total === undefined ? undefined : total + offset, message });
  }

  #log(plugin: string, params: Record<string, Json>): void {
    if (!this.#incoming || !isSpecType.LoggingMessageNotificationParams(params)) return;
    const wanted = this.session.logLevelOf(this.#incoming);
    const { level, logger, data } = params;
    if (wanted === undefined ? this.#incoming.modern : LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(wanted)) return;
    this.#send('notifications/message', { level, logger: logger ? `${plugin}/${logger}` : plugin, data });
  }
}
