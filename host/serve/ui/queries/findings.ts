// What one commit changes, in few lines: authority first, then judges, then the plugins' bytes.
import type { Config } from '../../../../reconciler/load/config.js';
import { authorityChanges, type Finding, keysOf } from '../../../../reconciler/review/authority.js';
import { short } from '../../../../schemas/digest.js';
import type { Manifest } from '../../../../schemas/documents.js';
import { groupBy } from '../../../../schemas/group.js';
import { LIMITS } from '../../../../schemas/limits.js';
import { clip } from '../../../../schemas/text.js';

export type BriefFinding = Pick<Finding, 'effect' | 'subject' | 'text'>;

const isCommand = ({ field }: Finding): boolean => field === 'commands';

/** A server may have hundreds of commands. They take one line, after all that says what it can reach. */
function withCommandsLast(authority: Finding[]): BriefFinding[] {
  const groups = groupBy(authority.filter(isCommand), ({ effect, subject }) => `${effect} ${subject}`);
  const commands = [...groups.values()].flatMap((group) => {
    const names = group.map(({ before, after }) => (after ?? before) as string);
    return group
      .slice(0, 1)
      .map((first) => (names.length > 1 ? { ...first, text: `commands ${names.join(', ')}` } : first));
  });
  return [...authority.filter((finding) => !isCommand(finding)), ...commands];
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
  return [...withCommandsLast(authority), ...judges, ...pinChanges(before, after)].map(({ effect, subject, text }) => ({
    effect,
    subject,
    text: clip(text, LIMITS.error_chars),
  }));
}
