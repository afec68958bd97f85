// The schemas of the documents, copied into the config repo so that an editor needs no network to check them.
import { readdirSync, readFileSync } from 'node:fs';

const SCHEMAS = new URL('../../../../schemas/documents/', import.meta.url);

const FOLDERS = {
  plugin: 'plugins',
  grant: 'grants',
  contract: 'contracts',
  verifier: 'verifiers',
  suite: 'regressions',
  service: 'services',
  environment: 'environments',
};

/** Text by path from the config root. */
export function schemaHints(): [path: string, text: string][] {
  const globs = Object.entries(FOLDERS).map(([kind, folder]) => [
    `./.schemas/${kind}.schema.json`,
    [`${folder}/**/*.yaml`, `${folder}/**/*.yml`],
  ]);
  const settings = {
    'yaml.schemas': { './.schemas/station.schema.json': ['/station.yaml'], ...Object.fromEntries(globs) },
  };
  return [
    ['.vscode/settings.json', `${JSON.stringify(settings, null, 2)}\n`],
    ...readdirSync(SCHEMAS)
      .sort()
      .map((name): [string, string] => [`.schemas/${name}`, readFileSync(new URL(name, SCHEMAS), 'utf8')]),
  ];
}
