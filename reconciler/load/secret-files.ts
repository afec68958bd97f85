import type { Grant, SecretSource, Service } from '../../schemas/documents.js';
import type { GrantsRead } from './config.js';

/** Less those that each caller gives. */
export function secretSourcesOf(grants: Grant[], services: Service[]): SecretSource[] {
  const sources = [
    ...grants.flatMap(({ secrets, remote }) => [
      ...Object.values(secrets).filter(({ per_caller }) => !per_caller),
      remote?.oauth?.client_secret,
    ]),
    ...services.flatMap(({ http, model, builder, acp }) => [
      http?.credential?.from,
      model?.key,
      builder?.key,
      ...Object.values(acp?.secrets ?? {}),
    ]),
  ];
  return sources.filter((source) => source !== undefined);
}

/** Every file that a valid Grant, Service or Station names as holding a secret, whether or not anything uses it yet. */
export function secretFilesIn({ documents, services, identity }: GrantsRead): string[] {
  const own = identity === 'unreadable' ? undefined : identity?.client_secret;
  return [own, ...secretSourcesOf(documents, services.documents)].flatMap((source) => source?.file ?? []);
}
