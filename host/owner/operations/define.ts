import { isAbsolute } from 'node:path';
import type { Attribution } from '../../../reconciler/ledger/decision.js';
import { type Fields, nullable, type Shape, text } from '../../../schemas/guards.js';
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

/** An operator's action that needs no git, and works on a full disk. A daemon reports it at once, and otherwise the next pass does. */
export function action<F extends Fields, Result>(
  fields: F,
  act: (owner: Owner, request: Shape<F>, attribution: Attribution) => Result | Promise<Result>,
): Operation<Shape<F> & { why: string | null }, Result> {
  return {
    fields: { ...fields, why: nullable(text) },
    async perform(owner, request, { asker }) {
      const result = await owner.reserve.spendOn(async () => act(owner, request, { by: asker.name, why: request.why }));
      owner.events.emit('state_changed');
      return result;
    },
  };
}

/** The owner has a working directory of its own, so a relative path would mean another file there. */
export const absolutePath = (value: unknown): value is string => text(value) && isAbsolute(value);
