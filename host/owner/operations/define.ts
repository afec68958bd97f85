import { isAbsolute } from 'node:path';
import type { Attribution, OperatorAction } from '../../../reconciler/ledger/decision.js';
import { type Fields, nullable, type Shape, text } from '../../../schemas/guards.js';
import { type OperationContext, operatorOf } from '../context.js';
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
    async perform(owner, request, context) {
      const who = { by: operatorOf(context), why: request.why };
      const result = await owner.reserve.spendOn(async () => act(owner, request, who));
      owner.events.emit('state_changed');
      return result;
    },
  };
}

/** Records an operator's change to files. The paths stay out of the record, which goes to git. */
export function recordFileAction(
  { reserve, actions, events }: Owner,
  context: OperationContext,
  { lever, target, why }: Pick<OperatorAction, 'lever' | 'target'> & { why: string | undefined },
): void {
  reserve.spendOnSync(() => actions.record(lever, target, { by: operatorOf(context), why: why ?? null }, () => {}));
  events.emit('state_changed');
}

/** The owner has a working directory of its own, so a relative path would mean another file there. */
export const absolutePath = (value: unknown): value is string => text(value) && isAbsolute(value);
