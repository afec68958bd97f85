import type { GrantsRead } from './config.js';

/** Every file that a valid Grant, Service or Station names as holding a secret, whether or not anything uses it yet. */
export function secretFilesIn({ documents, services, identity }: GrantsRead): string[] {
  const sources = [
    identity === 'unreadable' ? undefined : identity?.client_secret,
    ...documents.flatMap(({ secrets, remote }) => [...Object.values(secrets), remote?.oauth?.client_secret]),
    ...services.documents.flatMap(({ http, model, builder, acp }) => [
      http?.credential?.from,
      model?.key,
      builder?.key,
      ...Object.values(acp?.secrets ?? {}),
    ]),
  ];
  return sources.flatMap((source) => source?.file ?? []);
}
