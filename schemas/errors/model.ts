// Errors of the services that reach a model or an agent.
import type { Entries } from './entry.js';

export const MODEL_ERRORS = {
  model_unavailable: ['wait', 'The model is busy or unreachable, or its replies were incomplete.', 'try again later'],
  model_refused: ['no', 'The model server refused the request.', "check the Service's base_url, key and models"],
  acp_unavailable: [
    'wait',
    "An agent's program, or a path that it needs, is not on this machine.",
    "install it, or correct the Service's command and read",
  ],
  acp_failed: [
    'no',
    'An agent exited, or ended its task with an error.',
    "check that the Service's command speaks ACP, and has the read, hosts and secrets that it needs",
  ],
  model_address_invalid: [
    'no',
    'A model Service has an address that is malformed, or would be reached unencrypted.',
    'write it like https://llm.example.com/v1, with no user or query',
  ],
} as const satisfies Entries;
