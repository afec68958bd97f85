// What one commit changes, in few lines: authority first, then judges, then the plugins' bytes.
import type { Config } from '../../../../reconciler/load/config.js';
import { authorityChanges, type Finding, keysOf } from '../../../../reconciler/review/authority.js';
import { short } from '../../../../schemas/digest.js';
import type { Manifest } from '../../../../schemas/documents.js';
import { groupBy } from '../../../../schemas/group.js';
import { LIMITS } from '../../../../schemas/limits.js';
import { clip } from '../../../../schemas/text.js';

export type BriefFinding = Pick<Finding, 'effect' | 'subject' | 'text'>;

/** The name of the command or the listed tool that a finding is about, if it is about one. */
function nameIn({ subject, field, before, after }: Finding): string | undefined {
  const name = after ?? before;
  return (field === 'commands' || (field === 'tools' && subject.startsWith('environment '))) && typeof name === 'string'
    ? name
    : undefined;
}

/** A server may have hundreds of commands, and an environment as many tools. They take one line, after all that says what they can reach. */
function withNamesLast(authority: Finding[]): BriefFinding[] {
  const groups = groupBy(authority.filter(nameIn), ({ effect, subject, field }) => `${effect} ${subject} ${field}`);
  const lists = [...groups.values()].flatMap((group) =>
    group
      .slice(0, 1)
      .map((first) =>
        group.length > 1 ? { ...first, text: `${first.field} ${group.map(nameIn).join(', ')}` } : first,
      ),
  );
  return [...authority.filter((finding) => !nameIn(finding)), ...lists];
}

function pinChanges(before: Config | undefined, after: Config): BriefFinding[] {
  const pinOf = (manifest: Manifest | undefined): string =>
    manifest ? `${manifest.version} (${short(manifest.sha256)})` : 'none';
  return keysOf(before?.plugins, after.plugins).flatMap((id) => {
    const [was, now] = [pinOf(before?.plugins.get(id)), pinOf(after.plugins.get(id))];
    return was === now || after.invalid.has(id)
      ? []
      : { effect: 'changes', subject: `plugin ${id}`, text: `${was} → ${now}` };
  });
}

export function findingsOf(before: Config | undefined, after: Config): BriefFinding[] {
  const { authority, judges } = authorityChanges(before, after);
  return [...withNamesLast(authority), ...judges, ...pinChanges(before, after)].map(({ effect, subject, text }) => ({
    effect,
    subject,
    text: clip(text, LIMITS.error_chars),
  }));
}
