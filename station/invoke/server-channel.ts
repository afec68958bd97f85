// K3, for what an MCP server sends towards its caller during a call: notifications, and requests that the grant allows.
import { unlessAborted } from '../../schemas/abort.js';
import { problemOf, StationError } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ClientChannel, ClientRequest } from '../ports/mcp.js';
import { CLIENT } from '../samples/sample.js';
import type { Authority } from './authority.js';
import type { Broker } from './broker.js';

/** For a caller that is no MCP client. */
export const NO_CLIENT: ClientChannel = {
  features: [],
  subscriptions: [],
  notify() {},
  request: ({ method }) => Promise.reject(new StationError('client_unable', `this caller cannot answer ${method}`)),
};

const NEEDS = { 'elicitation/create': 'elicitation', 'sampling/createMessage': 'sampling' } as const;

const sizeOf = (value: Json): number => Buffer.byteLength(JSON.stringify(value));

/** `waiting` wraps each wait for the client. */
export function brokeredChannel(
  client: ClientChannel,
  authority: Authority,
  broker: Broker,
  waiting: <Result>(wait: () => Promise<Result>) => Promise<Result>,
): ClientChannel {
  let noticeBytes = 0;

  async function request({ key, method, params: given }: ClientRequest): Promise<Record<string, Json>> {
    // `includeContext` would have the client add what other plugins have told it.
    const { includeContext: _context, _meta, task: _task, ...params } = given;
    const effect = broker.begin(`client ${method}`);
    effect?.charge(sizeOf(params));
    try {
      broker.signal.throwIfAborted();
      const answer = await broker.whileChecking(
        () => authority.require(NEEDS[method]),
        () => waiting(() => unlessAborted(client.request({ key, method, params }), broker.signal)),
      );
      broker.sample?.answered(CLIENT, method, { answer }, sizeOf(answer));
      effect?.charge(sizeOf(answer));
      effect?.end();
      return answer;
    } catch (error) {
      effect?.end(problemOf(error).code);
      throw error;
    }
  }

  return {
    ...client,
    features: client.features.filter((feature) => feature !== 'roots' && authority.holds(feature)),
    request,
    notify(method, params) {
      noticeBytes += method.length + sizeOf(params);
      if (noticeBytes <= LIMITS.server_notice_bytes) client.notify(method, params);
    },
  };
}
