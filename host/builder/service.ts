// The `builder` service. It loads the rest on first use, because other calls need neither git nor YAML.
import { readSecret } from '../../adapters/secret.js';
import { History } from '../../reconciler/ledger/history.js';
import type { BuilderService } from '../../schemas/documents.js';
import { problemOf } from '../../schemas/errors.js';
import type { ServiceAdapter } from '../../station/ports/services.js';
import { withheldFor } from './contract.js';
import type { BuilderDeps } from './freeze.js';
import type { BuilderTools } from './tools.js';

export const missingKey: ServiceAdapter<BuilderService>['unavailable'] = ({ key }) =>
  readSecret(key).then(() => undefined, problemOf);

export function builderService(deps: BuilderDeps): ServiceAdapter<BuilderService> {
  let tools: Promise<BuilderTools> | undefined;
  return {
    unavailable: missingKey,
    withholds({ contract }, command) {
      const found = new History(deps.store).builderContract(contract);
      return found !== undefined && withheldFor(found, command) !== undefined;
    },
    summary(request) {
      const { tool, plugin, path } = (request ?? {}) as Record<string, unknown>;
      return [tool, plugin, path].filter((word) => typeof word === 'string').join(' ');
    },
    async call(settings, request, context) {
      tools ??= import('./tools.js').then(({ BuilderTools }) => new BuilderTools(deps));
      return (await tools).serve(settings, request, context);
    },
  };
}
