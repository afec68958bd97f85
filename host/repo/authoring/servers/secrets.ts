// The secrets of a server that is being added. Where a value is known here, it serves only to keep it out of the repo.
import type { Grant, ServerRun } from '../../../../schemas/documents.js';
import { StationError } from '../../../../schemas/errors.js';
import { LIMITS } from '../../../../schemas/limits.js';
import type { ArchiveFiles } from './archive.js';

export interface ServerSecret {
  /** The variable that the server gets. */
  name: string;
  /** The station's variable that holds it. */
  variable: string;
  value: string | undefined;
}

/** Servers parse an address or JSON as they start, so such a secret needs a placeholder of its own form. */
function placeholderOf({ name, value }: ServerSecret, { args }: ServerRun): string | undefined {
  const positional = args.some((text, at) => text === `\${secret:${name}}` && !args[at - 1]?.startsWith('-'));
  if (value === undefined)
    return positional || /(URL|URI|DSN)$/i.test(name) ? 'https://placeholder.invalid/' : undefined;
  const scheme = /^[a-z][a-z\d+]{1,20}:\/\//.exec(value)?.[0];
  if (scheme)
    return `${scheme}${scheme.startsWith('http') ? '' : 'placeholder:placeholder@'}placeholder.invalid/placeholder`;
  return value.startsWith('{') ? '{}' : undefined;
}

export function placeholdersOf(secrets: ServerSecret[], run: ServerRun): Record<string, string> {
  const found = secrets.map((secret) => [secret.name, placeholderOf(secret, run)] as const);
  return Object.fromEntries(found.flatMap(([name, text]) => (text === undefined ? [] : [[name, text]])));
}

/** The secrets that a grant already reads from variables, with the values that those have here. */
export function grantedSecrets(grant: Grant | undefined): ServerSecret[] {
  const credentials = (grant?.service_documents ?? []).flatMap(({ http }) =>
    http?.credential?.variable ? [[http.credential.variable, http.credential.from] as const] : [],
  );
  return [...Object.entries(grant?.secrets ?? {}), ...credentials].flatMap(([name, { env }]) =>
    env === undefined ? [] : { name, variable: env, value: process.env[env]?.trim() },
  );
}

export function requireNoSecretIn(
  secrets: ServerSecret[],
  { args, env, placeholders = {} }: ServerRun,
  files: ArchiveFiles,
): void {
  const texts = [...args, ...Object.values(env), ...Object.values(placeholders)];
  for (const { name, value = '' } of secrets) {
    if (value.length < LIMITS.distinct_secret_chars) continue;
    if (texts.some((text) => text.includes(value)))
      throw new StationError('secret_in_repo', `the value of ${name} stands in the server's arguments or variables`, {
        hint: `write '\${secret:${name}}' in its place, in single quotes`,
      });
    const [path] = [...files].find(([, { bytes }]) => bytes.includes(value)) ?? [];
    if (path) throw new StationError('secret_in_repo', `the value of ${name} stands in ${path}, which would be packed`);
  }
}
