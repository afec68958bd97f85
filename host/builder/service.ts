// The `builder` service. It loads the rest on first use, because other calls need neither git nor YAML.
import { readSecret } from '../../adapters/secret.js';
import { History } from '../../reconciler/ledger/history.js';
import type { BuilderService } from '../../schemas/documents.js';
import { problemOf } from '../../schemas/errors.js';
import type { ServiceAdapter } from '../../station/ports.js';
import { withheldFor } from './contract.js';
import type { Premises } from './freeze.js';
import type { Workshop } from './workshop.js';

export function builderService(premises: Premises): ServiceAdapter<BuilderService> {
  let workshop: Promise<Workshop> | undefined;
  return {
    unavailable: ({ key }) => readSecret(key).then(() => undefined, problemOf),
    withholds({ contract }, command) {
      const found = new History(premises.store).builderContract(contract);
      return found !== undefined && withheldFor(found, command) !== undefined;
    },
    summary(request) {
      const { tool, plugin, path } = (request ?? {}) as Record<string, unknown>;
      return [tool, plugin, path].filter((word) => typeof word === 'string').join(' ');
    },
    async call(settings, request, context) {
      workshop ??= import('./workshop.js').then(({ Workshop }) => new Workshop(premises));
      return (await workshop).serve(settings, request, context);
    },
  };
}
