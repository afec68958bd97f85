// What single commands gain through a change to their manifest, which no line of a grant or a Service shows.
import { givesCommand, type Grant, type Manifest, routedCommands } from '../../schemas/documents.js';
import { forCommand } from '../../schemas/http-rules.js';
import { same } from '../../schemas/json.js';
import { isReadOnly, serverCommands } from '../../schemas/server.js';
import { type Difference, shown } from '../plan/difference.js';

interface Side {
  manifest: Manifest;
  grant: Grant;
}

const usable = ({ manifest, grant }: Side): string[] =>
  routedCommands(manifest).filter((command) => givesCommand(grant, command));

function gain(field: string, command: string, what: string): Difference {
  return { effect: 'gains', field, text: `in ${shown(command)}, ${what}`, before: null, after: command };
}

/** A Service narrows commands by name, so a renamed command can leave its limits behind. */
function reachOfNewCommands(before: Side, after: Side): Difference[] {
  const old = usable(before);
  const added = usable(after).filter((command) => !old.includes(command));
  return (after.grant.service_documents ?? []).flatMap(({ id, http }) => {
    const earlier = before.grant.service_documents?.find((service) => service.id === id)?.http?.commands ?? {};
    if (!http || !old.some((command) => Object.hasOwn(earlier, command))) return [];
    return added.map((command) => {
      const { methods, paths } = forCommand(http, command);
      const share = same([methods, paths], [http.methods, http.paths]) ? 'ALL of ' : '';
      return gain(
        'services',
        command,
        `${share}the Service ${id}: ${methods.join(', ')} at ${paths.map(shown).join(', ')}`,
      );
    });
  });
}

function newWriters(before: Side, after: Side): Difference[] {
  const readOnly = ({ manifest }: Side): string[] =>
    serverCommands(manifest).flatMap(({ command, tool }) => (isReadOnly(tool) ? command : []));
  if (![after.manifest, after.grant].every(({ capabilities }) => capabilities.includes('workspace-write'))) return [];
  const [was, still] = [readOnly(before), readOnly(after)];
  return usable(after)
    .filter((command) => was.includes(command) && !still.includes(command))
    .map((command) =>
      gain('capabilities', command, 'changes to the workspace, since it is no longer pinned as read-only'),
    );
}

export function commandGains(before: Partial<Side>, after: Partial<Side>): Difference[] {
  const isWhole = (side: Partial<Side>): side is Side => side.manifest !== undefined && side.grant !== undefined;
  return isWhole(before) && isWhole(after) ? [...reachOfNewCommands(before, after), ...newWriters(before, after)] : [];
}
