import { isAbsolute } from 'node:path';
import { type Fields, type Shape, text } from '../../../schemas/guards.js';
import type { OperationContext } from '../context.js';
import type { Owner } from '../owner.js';

/** An operation of a home's owner. Its request and result are plain data, so they can cross the control socket. */
export interface Operation<Request, Result> {
  fields: Fields;
  perform(owner: Owner, request: Request, context: OperationContext): Result | Promise<Result>;
}

/** `perform` gets only requests whose fields have passed their guards. */
export function operation<F extends Fields, Result>(
  fields: F,
  perform: Operation<Shape<F>, Result>['perform'],
): Operation<Shape<F>, Result> {
  return { fields, perform };
}

/** The owner has a working directory of its own, so a relative path would mean another file there. */
export const absolutePath = (value: unknown): value is string => text(value) && isAbsolute(value);
