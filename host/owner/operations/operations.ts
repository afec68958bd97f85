// The table of all operations of a home's owner.
import { StationError } from '../../../schemas/errors.js';
import { oneOf, readFields, shape, text } from '../../../schemas/guards.js';
import { clip } from '../../../schemas/text.js';
import type { OperationContext } from '../context.js';
import type { Owner } from '../owner.js';
import { ALLOCATION_OPERATIONS } from './allocations.js';
import { CALLER_OPERATIONS } from './callers.js';
import { CALL_OPERATIONS } from './calls.js';
import { CATALOG_OPERATIONS } from './catalog.js';
import type { Operation } from './define.js';
import { RECORD_CASE } from './record-case.js';
import { STATION_OPERATIONS } from './station.js';
import { UNDO_OPERATIONS } from './undo.js';

const OPERATIONS = {
  ...STATION_OPERATIONS,
  ...CATALOG_OPERATIONS,
  ...CALL_OPERATIONS,
  ...CALLER_OPERATIONS,
  ...ALLOCATION_OPERATIONS,
  ...UNDO_OPERATIONS,
  record_case: RECORD_CASE,
};

export type OperationName = keyof typeof OPERATIONS;
export type RequestOf<Name extends OperationName> = Parameters<(typeof OPERATIONS)[Name]['perform']>[1];
export type ResultOf<Name extends OperationName> = Awaited<ReturnType<(typeof OPERATIONS)[Name]['perform']>>;

/** Requests an operation, with the asker already bound. */
export type Ask = <Name extends OperationName>(
  name: Name,
  request: RequestOf<Name>,
  context?: Partial<Omit<OperationContext, 'asker'>>,
) => Promise<ResultOf<Name>>;

const isAsker = shape({ via: oneOf('cli', 'library', 'mcp', 'token', 'user'), name: text });

/** Validates a request, and carries it out. */
export async function perform(
  owner: Owner,
  name: string,
  request: unknown,
  context: OperationContext,
): Promise<unknown> {
  const invalid = (why: string): StationError => new StationError('usage', `the request ${clip(name, 80)} ${why}`);
  if (!Object.hasOwn(OPERATIONS, name)) throw invalid('is no operation');
  if (!isAsker(context.asker)) throw invalid('does not say who asks');
  const found: Operation<unknown, unknown> = OPERATIONS[name as OperationName];
  return found.perform(owner, readFields(found.fields, request, invalid), context);
}
