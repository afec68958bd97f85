/** What a change, a condition or a decision is about. */
export type Subject = `plugin:${string}` | `environment:${string}`;

export const pluginSubject = (id: string): Subject => `plugin:${id}`;
export const environmentSubject = (id: string): Subject => `environment:${id}`;

export function parseSubject(subject: Subject): { kind: 'plugin' | 'environment'; id: string } {
  return {
    kind: subject.startsWith('plugin:') ? 'plugin' : 'environment',
    id: subject.slice(subject.indexOf(':') + 1),
  };
}

/** The subject's name in JSON output and on the status branch, whose lists hold plugins and environments together. */
export function publishedName(subject: Subject): string {
  const { kind, id } = parseSubject(subject);
  return kind === 'plugin' ? id : `environments/${id}`;
}

/** The subject in a sentence. */
export function subjectText(subject: Subject): string {
  const { kind, id } = parseSubject(subject);
  return kind === 'plugin' ? id : `the environment ${id}`;
}
