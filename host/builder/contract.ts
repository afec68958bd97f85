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

/** What the contract withholds that `command` needs, if it is a builder's tool. */
export function withheldFor({ tools, input_refs }: Contract, command: string): string | undefined {
  if (!Object.hasOwn(INPUTS, command)) return undefined;
  const input = INPUTS[command as BuilderTool];
  if (tools?.includes(command as BuilderTool) === false) return command;
  return input && input_refs?.includes(input) === false ? `the input ${input}` : undefined;
}
