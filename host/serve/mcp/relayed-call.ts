// One call of a client's, with all that passes between the client and a server until it ends: progress, log messages, and the
// server's own requests.
import { randomUUID } from 'node:crypto';
import { type InputRequiredResult, isSpecType, ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import { messageOf } from '../../../schemas/errors.js';
import { mapping, text } from '../../../schemas/guards.js';
import { canonical, type Json } from '../../../schemas/json.js';
import { clip } from '../../../schemas/text.js';
import type { ClientAnswer } from '../../owner/client-requests.js';
import type { OperationEvent } from '../../owner/context.js';
import type { TraceFacts } from '../../owner/operations/calls.js';
import { acceptsStream } from './http-body.js';
import { Notifier } from './notifier.js';
import type { CallContext, Incoming, McpSession } from './session.js';

type ClientRequest = Extract<OperationEvent, { type: 'client_request' }>;

function canAnswer({ capabilities = {} }: Incoming, { method, params }: ClientRequest): boolean {
  const { sampling, elicitation } = capabilities;
  if (method === 'sampling/createMessage') return sampling !== undefined;
  // A client that names no mode takes forms.
  return Boolean(params['mode'] === 'url' ? elicitation?.url : elicitation && (elicitation.form ?? !elicitation.url));
}

function traceFacts({ context: { mcpReq, http }, protocol_version }: Incoming): TraceFacts {
  const [traceparent, tracestate] = ['traceparent', 'tracestate'].map((key) => {
    const value = mcpReq._meta?.[key] ?? http?.req?.headers.get(key);
    return text(value) ? value : undefined;
  });
  return {
    request_id: clip(String(mcpReq.id), 100),
    transport: http?.req ? 'tcp' : 'pipe',
    protocol_version,
    traceparent,
    tracestate,
  };
}

/**
 * Protocol 2026-07-28 has no requests from a server. There the client's request ends with the questions, and the client makes
 * it again with the answers. The call is *suspended* in between, so that the server sees one call in either protocol.
 */
export class RelayedCall {
  readonly #cancel = new AbortController();
  readonly #notifier: Notifier;
  /** The answers that came with the call's first request, and the requests that still lack one. Both are by the server's key. */
  readonly #early: Map<string, unknown>;
  readonly #unanswered = new Map<string, ClientRequest>();
  readonly #outcome: Promise<unknown>;
  #incoming: Incoming;
  #onQuestion = (): void => {};

  private constructor(
    private readonly session: McpSession,
    /** The same for every request that belongs to this call. */
    readonly key: string,
    incoming: Incoming,
    work: (context: CallContext) => Promise<unknown>,
  ) {
    this.#incoming = incoming;
    this.#notifier = new Notifier(session);
    this.#notifier.attach(incoming);
    this.#early = new Map(Object.entries(incoming.context.mcpReq.inputResponses ?? {}));
    this.#outcome = work({
      signal: this.#cancel.signal,
      emit: (event) => this.#take(event),
      log_level: session.logLevelOf(incoming),
      features: (['sampling', 'elicitation'] as const).filter((feature) => incoming.capabilities?.[feature]),
      trace: traceFacts(incoming),
    });
  }

  /** Starts the call with `work`, or goes on with the suspended one that the request names. */
  static answer<Result>(
    session: McpSession,
    incoming: Incoming,
    work: (context: CallContext) => Promise<Result>,
  ): Promise<Result | InputRequiredResult> {
    const { mcpReq } = incoming.context;
    const key = canonical([mcpReq.method, { ...incoming.params, _meta: undefined }]);
    const state = incoming.modern ? mcpReq.requestState<string>() : undefined;
    if (state === undefined) {
      // A client that starts the same call again has given up the suspended one, which would keep the server busy.
      for (const call of session.suspended.values()) if (call.key === key) call.cancel();
      return new RelayedCall(session, key, incoming, work).#next() as Promise<Result>;
    }
    const call = session.suspended.get(state) ?? session.uncollected.get(state);
    if (call?.key !== key)
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, 'the requestState is invalid or has expired');
    if (session.uncollected.delete(state)) return call.#outcome as Promise<Result>;
    session.suspended.delete(state);
    call.#resume(incoming);
    return call.#next() as Promise<Result>;
  }

  readonly cancel = (): void => this.#cancel.abort();

  #resume(incoming: Incoming): void {
    this.#incoming = incoming;
    this.#notifier.attach(incoming);
    const answers = new Map(Object.entries(incoming.context.mcpReq.inputResponses ?? {}));
    for (const [key, request] of this.#unanswered) if (this.#answer(request, answers)) this.#unanswered.delete(key);
  }

  /** Gives whether `answers` had a valid answer to the request. Without one, the client is asked again. */
  #answer({ id, key, method }: ClientRequest, answers: Map<string, unknown>): boolean {
    const answer = answers.get(key);
    const isAnswer = method === 'elicitation/create' ? isSpecType.ElicitResult : isSpecType.CreateMessageResult;
    if (!mapping(answer) || !isAnswer(answer)) return false;
    answers.delete(key);
    this.session.answerRequest(id, answer);
    return true;
  }

  /** The outcome, or the questions that must be answered first. */
  async #next(): Promise<unknown> {
    const { signal } = this.#incoming.context.mcpReq;
    const { cancel } = this;
    if (signal.aborted) cancel();
    signal.addEventListener('abort', cancel);
    const asked = new Promise<void>((resolve) => (this.#onQuestion = resolve));
    if (this.#unanswered.size > 0) this.#onQuestion();
    try {
      const ended = await Promise.race([this.#outcome.then(() => true), asked]);
      return ended ? await this.#outcome : this.#suspend();
    } finally {
      signal.removeEventListener('abort', cancel);
      this.#notifier.detach();
    }
  }

  #suspend(): InputRequiredResult {
    const requestState = randomUUID();
    const { suspended, uncollected } = this.session;
    const keep = (): unknown => suspended.delete(requestState) && uncollected.set(requestState, this);
    suspended.set(requestState, this);
    this.#outcome.then(keep, keep);
    const requests = [...this.#unanswered].map(([key, { method, params }]) => [key, { method, params }] as const);
    return {
      resultType: 'input_required',
      requestState,
      inputRequests: Object.fromEntries(requests),
    } as InputRequiredResult;
  }

  /** In the older protocol a closed stream cancels nothing. But a call must not wait for a client that can no longer get its result. */
  #cancelIfClientLeaves(): void {
    const { context, modern } = this.#incoming;
    const signal = modern ? undefined : context.http?.req?.signal;
    if (signal?.aborted) this.cancel();
    signal?.addEventListener('abort', this.cancel);
  }

  #take(event: OperationEvent): void {
    if (event.type === 'client_request' || event.type === 'approval_needed') this.#cancelIfClientLeaves();
    if (event.type !== 'client_request') return this.#notifier.tell(event);
    const { context, modern } = this.#incoming;
    const answer = (given: ClientAnswer): void => this.session.answerRequest(event.id, given);
    if (!canAnswer(this.#incoming, event) || !(modern || acceptsStream(context.http?.req)))
      return answer(`the client does not take ${event.method}`);
    if (modern) {
      if (this.#answer(event, this.#early)) return;
      this.#unanswered.set(event.key, event);
      // Requests that the server made together go to the client together.
      return void setImmediate(() => this.#unanswered.size > 0 && this.#onQuestion());
    }
    // The owner keeps the time, and the request is withdrawn when the call ends.
    const over = new AbortController();
    const end = (): void => over.abort();
    this.#outcome.then(end, end);
    context.mcpReq
      .send({ method: event.method, params: event.params }, { signal: over.signal, timeout: 2 ** 31 - 1 })
      .then(
        (result) => answer(result as Record<string, Json>),
        (error: unknown) => answer(messageOf(error)),
      );
  }
}
