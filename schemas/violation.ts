import type { Validator } from './generated/validators.js';
import { clip } from './text.js';

/** Why a validator just refused a message from a plugin, in a few words. */
export function violationText({ errors }: Pick<Validator<unknown>, 'errors'>): string {
  const [first] = errors ?? [];
  const detail: unknown =
    first?.params['additionalProperty'] ?? first?.params['allowedValue'] ?? first?.params['allowedValues'];
  const text = `${first?.instancePath || 'it'} ${first?.message}`;
  return clip(detail === undefined ? text : `${text}: ${JSON.stringify(detail)}`, 300);
}
