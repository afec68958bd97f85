// All that the daemon serves to callers: MCP, the metadata that tells clients where to sign in, and sign-in links.
import type { Logger } from 'pino';
import type { OwnerServer } from '../../owner/control/owner-server.js';
import type { CallerRoutes } from '../http.js';
import { Admission } from '../mcp/admission.js';
import { McpEndpoint } from '../mcp/http.js';
import { Links } from '../sign-in/links.js';
import { SignInSteps } from '../sign-in/steps.js';

/** `url` is where callers reach the daemon. */
export function serveCallers(
  ownerServer: OwnerServer,
  url: string,
  log: Logger,
): CallerRoutes & Pick<McpEndpoint, 'retire'> {
  const { owner } = ownerServer;
  const admission = new Admission(owner, url);
  const links = new Links(owner.station.registry);
  const steps = new SignInSteps(owner, admission, links);
  const endpoint = new McpEndpoint(ownerServer, admission, links.offer, log);
  const unlessLeaving: <Answer>(answer: () => Answer) => Answer | { status: number; body: string } = (answer) =>
    ownerServer.leaving ? { status: 503, body: 'draining' } : answer();
  return {
    mcp: (...asked) => endpoint.serve(...asked),
    metadata: async (environment) => unlessLeaving(() => admission.metadata(environment)),
    signIn: async (name, request) => unlessLeaving(() => steps.answer(name, request)),
    retire: () => endpoint.retire(),
  };
}
