// The config file of an MCP client: JSON, which may have comments, or Codex's TOML.
import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { type ParseError, parse as parseJsonc, printParseErrorCode } from 'jsonc-parser';
import { parse as parseToml, TomlError } from 'smol-toml';
import { readAtMost } from '../../adapters/streams.js';
import { messageOf, StationError } from '../../schemas/errors.js';
import { mapping } from '../../schemas/guards.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';

export const isToml = (file: string): boolean => /\.toml$/i.test(file);

export function invalidConfig(file: string, why: string, line?: number): StationError {
  return new StationError('client_config_invalid', `${file} ${why}`, { file, line });
}

/** A byte order mark is dropped. */
export async function readConfigText(file: string): Promise<string> {
  const tooLarge = invalidConfig(file, `is larger than ${LIMITS.client_config_bytes} bytes`);
  const bytes = await readAtMost(createReadStream(file), LIMITS.client_config_bytes, tooLarge).catch(
    (error: unknown) => {
      throw error instanceof StationError
        ? error
        : new StationError('file_inaccessible', `${file} cannot be read: ${messageOf(error)}`);
    },
  );
  if (isUtf8(bytes) && !bytes.includes(0)) return new TextDecoder().decode(bytes);
  throw invalidConfig(file, 'is not UTF-8 text; it may have been saved as UTF-16');
}

function parsed(file: string, text: string): unknown {
  if (isToml(file)) return parseToml(text);
  const errors: ParseError[] = [];
  const value: unknown = parseJsonc(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first) return value ?? {};
  const what = printParseErrorCode(first.error)
    .replace(/\B[A-Z]/g, ' $&')
    .toLowerCase();
  throw invalidConfig(file, `is not JSON: ${what}`, text.slice(0, first.offset).split(/\r\n?|\n/).length);
}

/** Errors quote nothing of the file, which may hold secrets. */
export function parseConfig(file: string, text: string): Record<string, Json> {
  let value: unknown;
  try {
    value = parsed(file, text);
  } catch (error) {
    if (error instanceof TomlError)
      throw invalidConfig(file, `is not TOML: ${error.message.split('\n', 1)[0]?.replace(/^[^:]*: /, '')}`, error.line);
    throw error instanceof RangeError ? invalidConfig(file, 'nests too deeply') : error;
  }
  if (mapping(value)) return value;
  throw invalidConfig(file, 'holds no object');
}
