// Which tools a builder's contract gives it.
import type { BuilderInput, BuilderTool, Contract } from '../../schemas/documents.js';

/** The input that each tool reads. */
const INPUTS: Record<BuilderTool, BuilderInput | null> = {
  'builder.checkout': 'source',
  'builder.list': null,
  'builder.read': 'source',
  'builder.write': null,
  'builder.history': 'history',
  'builder.reports': 'reports',
  'builder.build': null,
  'builder.probe': null,
  'builder.freeze': null,
};

/** The tool or input that `command` needs and the contract denies. Undefined if `command` is not a builder tool. */
export function withheldFor({ tools, input_refs }: Contract, command: string): string | undefined {
  if (!Object.hasOwn(INPUTS, command)) return undefined;
  const input = INPUTS[command as BuilderTool];
  if (tools?.includes(command as BuilderTool) === false) return command;
  return input && input_refs?.includes(input) === false ? `the input ${input}` : undefined;
}
