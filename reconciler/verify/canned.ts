import { SERVICE_TYPES } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import type { ServiceAdapter, Services } from '../../station/ports.js';

/** Services for a disposable station. Each call takes the next of the answers given for its service, and reaches nothing. */
export function cannedServices(answers: () => Record<string, Json[]>): Services {
  const adapter: ServiceAdapter<unknown> = {
    unavailable: async () => undefined,
    summary: () => '',
    async call(_settings, _request, { name }) {
      const answer = Object.hasOwn(answers(), name) ? answers()[name]?.shift() : undefined;
      if (answer === undefined)
        throw new StationError(
          'service_unavailable',
          `there is no real service ${name} here, and no answer for this call`,
        );
      return answer;
    },
  };
  return Object.fromEntries(Object.keys(SERVICE_TYPES).map((type) => [type, adapter]));
}
