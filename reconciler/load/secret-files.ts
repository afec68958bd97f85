import type { GrantsRead } from './config.js';

/** Every file that a valid Grant or Service names as holding a secret, whether or not anything uses it yet. */
export function secretFilesIn({ documents, services }: GrantsRead): string[] {
  const sources = [
    ...documents.flatMap(({ secrets }) => Object.values(secrets)),
    ...services.documents.flatMap(({ http, model, builder, acp }) => [
      http?.credential?.from,
      model?.key,
      builder?.key,
      ...Object.values(acp?.secrets ?? {}),
    ]),
  ];
  return sources.flatMap((source) => source?.file ?? []);
}
