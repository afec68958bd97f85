// What plugins and environments need of the machine: secrets, and the programs of their services.
import { type Environment, type Grant, type Service, type ServiceType, typeOf } from '../schemas/documents.js';
import { type Problem, problemOf } from '../schemas/errors.js';
import { readEnvironments } from './environment/stored.js';
import { secretsOf } from './invoke/server-start.js';
import type { Ports } from './ports/ports.js';
import type { ServiceAdapter } from './ports/services.js';
import { Registry } from './registry/registry.js';
import type { Store } from './store/store.js';

interface Machine extends Pick<Ports, 'readSecret'> {
  services: { [Type in ServiceType]?: Pick<ServiceAdapter<unknown>, 'unavailable'> };
}

async function serviceProblem(documents: Service[], services: Machine['services']): Promise<Problem | undefined> {
  for (const service of documents) {
    const type = typeOf(service);
    const found = await services[type]?.unavailable(service[type]);
    if (found) return { ...found, message: `the service ${service.id} cannot work here: ${found.message}` };
  }
  return undefined;
}

export async function unmetNeed(grant: Grant, { services, readSecret }: Machine): Promise<Problem | undefined> {
  const found = await serviceProblem(grant.service_documents ?? [], services);
  return found ?? secretsOf(grant.secrets, readSecret).then(() => undefined, problemOf);
}

/** The grants and the environments that serve. */
export interface InUse {
  grants: Grant[];
  environments: Environment[];
}

export function inUse(store: Store): InUse {
  const registry = new Registry(store);
  const revoked = registry.revocations.all();
  const grants = [...registry.snapshot().values()].map(({ grant }) => grant);
  return {
    grants: grants.filter(({ plugin, disabled }) => !disabled && !revoked.has(plugin)),
    environments: [...readEnvironments(store).values()],
  };
}

/** The first unmet need of each plugin and environment, with a message that names it. */
export async function unmetNeeds({ grants, environments }: InUse, machine: Machine): Promise<Problem[]> {
  const unmet: Problem[] = [];
  const note = (subject: string, found: Problem | undefined): void => {
    if (found) unmet.push({ ...found, message: `${subject}: ${found.message}` });
  };
  for (const grant of grants) note(grant.plugin, await unmetNeed(grant, machine));
  for (const { id, model_document } of environments)
    if (model_document) note(`the environment ${id}`, await serviceProblem([model_document], machine.services));
  return unmet;
}
