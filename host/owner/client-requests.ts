// What MCP servers have asked of their callers' clients. Each request leaves as an event, and its answer comes as an operation.
import { randomUUID } from 'node:crypto';
import { StationError } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ClientRequest } from '../../station/ports/mcp.js';
import type { Emit } from './context.js';

/** The client's result, or why there is none. */
export type ClientAnswer = Record<string, Json> | string;

export class ClientRequests {
  readonly #waiting = new Map<string, (answer: ClientAnswer) => void>();

  /** `over` aborts when the call has ended. */
  ask(emit: Emit, over: AbortSignal, request: ClientRequest): Promise<Record<string, Json>> {
    const id = randomUUID();
    return new Promise((resolve, reject) => {
      const drop = (): void => this.answer(id, 'the call has ended');
      const timer = setTimeout(() => this.answer(id, 'the client did not answer in time'), LIMITS.client_answer_ms);
      over.addEventListener('abort', drop);
      this.#waiting.set(id, (answer) => {
        clearTimeout(timer);
        over.removeEventListener('abort', drop);
        this.#waiting.delete(id);
        if (typeof answer === 'string') reject(new StationError('client_unable', answer));
        else resolve(answer);
      });
      emit({ type: 'client_request', id, ...request });
    });
  }

  /** An answer that comes too late is dropped. */
  answer(id: string, answer: ClientAnswer): void {
    this.#waiting.get(id)?.(answer);
  }

  abandonAll(): void {
    for (const id of this.#waiting.keys()) this.answer(id, 'the owner of the home is shutting down');
  }
}
