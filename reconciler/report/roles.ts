// Who has which role on the web page, in words.
import { callerNames } from '../../schemas/callers.js';
import { ROLES } from '../../schemas/ui-access.js';
import type { Status } from './status.js';

/** `quote` keeps a name text, wherever the lines go. */
export function roleLines({ ui }: Pick<Status, 'ui'>, quote: (text: string) => string): string[] {
  const held = ROLES.flatMap((role) => {
    const names = callerNames(ui?.roles[role]).map(quote);
    return names.length > 0 ? `The role ${role} on the web page: ${names.join(', ')}.` : [];
  });
  const waits =
    'A change to the sign-in or the roles of the web page waits for the suspension or blackout window to end.';
  return ui?.waiting ? [...held, waits] : held;
}
