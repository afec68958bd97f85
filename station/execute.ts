import type { RuntimeName } from '../schemas/documents.js';
import { problem, problemOf, StationError, type Code, type Problem } from '../schemas/errors.js';
import { nestsDeeper, type Json } from '../schemas/json.js';
import { LIMITS } from '../schemas/limits.js';
import type { Call, Runtimes } from './ports/runtime.js';

export interface CallEnd {
  output: Json;
  error: Problem | null;
  fuel: number;
}

type Parse = (text: string) => Json;

/** JSON from outside the kernel. `what` names it in the error. */
export function parseJson(text: string, code: Code, what: string, parse: Parse = JSON.parse): Json {
  let value: Json;
  try {
    value = parse(text);
  } catch {
    throw new StationError(code, `${what} is not JSON`);
  }
  if (!nestsDeeper(value, LIMITS.nesting_depth)) return value;
  throw new StationError(code, `${what} nests more than ${LIMITS.nesting_depth} levels deep`);
}

/** Runs one call to its end, however it ends. */
export async function execute(runtimes: Runtimes, name: RuntimeName, call: Call, parse?: Parse): Promise<CallEnd> {
  const result = await runtimes[name]?.run(call);
  if (!result) return { output: null, error: problem('runtime_unsupported', `there is no ${name} runtime`), fuel: 0 };
  if ('error' in result) return { output: null, ...result };
  try {
    return { output: parseJson(result.output, 'output_invalid', 'the output', parse), error: null, fuel: result.fuel };
  } catch (error) {
    return { output: null, error: problemOf(error), fuel: result.fuel };
  }
}
