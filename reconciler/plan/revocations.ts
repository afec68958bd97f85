// R4. Taking away never waits: what a trusted commit removes from a grant goes first, whatever else is wrong with it.
import type { Grant } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { GrantsRead } from '../load/config.js';

/**
 * `current`, less what `written` no longer gives. It never gains anything. `written` has one grant in a valid config.
 * Where a mistake left several, only what all of them take away is sure to be meant.
 */
export function narrowed(current: Grant, written: Grant[]): Grant {
  const capabilities = current.capabilities.filter((one) => written.some((grant) => grant.capabilities.includes(one)));
  const disabled = current.disabled || written.every((grant) => grant.disabled);
  if (written.length === 0 || written.some((grant) => !grant.commands)) return { ...current, capabilities, disabled };
  const listed = new Set(written.flatMap((grant) => grant.commands ?? []));
  const commands = (current.commands ?? [...listed].sort()).filter((command) => listed.has(command));
  return { ...current, capabilities, disabled, commands };
}

/** The grants that must shrink at once, as they should become. */
export function revocations({ documents, complete }: GrantsRead, current: Grant[]): Grant[] {
  const written = new Map<string, Grant[]>();
  for (const grant of documents) written.set(grant.plugin, [...(written.get(grant.plugin) ?? []), grant]);
  return current.flatMap((grant) => {
    const own = written.get(grant.plugin) ?? [];
    if (own.length === 0 && !complete) return [];
    const after = narrowed(grant, own);
    return same(after, grant) ? [] : [after];
  });
}
