// Derives schemas/generated/ from the JSON Schemas: TypeScript types, and validators compiled ahead of time,
// which load about fifteen times faster than ajv itself.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import standalone from 'ajv/dist/standalone/index.js';
import { build } from 'esbuild';
import { compile } from 'json-schema-to-typescript';

const BANNER = '// Generated from the JSON Schemas by scripts/generate-schemas.js.\n';

const all = ['documents', 'messages'].flatMap((folder) =>
  readdirSync(`schemas/${folder}`).map((file) => JSON.parse(readFileSync(`schemas/${folder}/${file}`, 'utf8'))),
);
const common = all.find((schema) => schema.definitions);
const schemas = all.filter((schema) => schema !== common);

/** The schema of a value that validation has already filled with defaults, with references written out. */
function validated(schema) {
  if (Array.isArray(schema)) return schema.map(validated);
  if (typeof schema !== 'object' || schema === null) return schema;
  const { $ref, minItems: _min, maxItems: _max, if: _if, then: _then, else: usual, ...rest } = schema;
  const name = $ref?.split('/').at(-1);
  if (name === 'json') return { ...rest, tsType: 'Json' };
  if (name && common.definitions[name].title) return { $ref: `#/definitions/${name}` };
  if (name) return validated({ ...common.definitions[name], ...rest });
  const result = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, validated(value)]));
  if (schema.type === 'object' && schema.properties) {
    const defaulted = Object.keys(schema.properties).filter((key) => 'default' in schema.properties[key]);
    // Loading derives the artifact and digest of a remote server, which every other manifest has to give.
    result.required = [...(schema.required ?? []), ...(usual?.required ?? []), ...defaulted];
  }
  return result;
}

const types = await compile({ anyOf: validated(schemas), definitions: validated(common.definitions) }, 'Validated', {
  bannerComment: `${BANNER}import type { Json } from '../json.js';`,
  format: false,
});

const ajv = new Ajv({
  schemas: all,
  allErrors: true,
  verbose: true,
  useDefaults: true,
  allowUnionTypes: true,
  code: { source: true, esm: true },
});
const code = standalone(ajv, Object.fromEntries(schemas.map(({ title, $id }) => [`is${title}`, $id])));
const bundle = await build({ stdin: { contents: code, resolveDir: '.' }, bundle: true, format: 'esm', write: false });

mkdirSync('schemas/generated', { recursive: true });
mkdirSync('dist/schemas/generated', { recursive: true });
writeFileSync('schemas/generated/types.ts', types);
writeFileSync('dist/schemas/generated/validators.js', BANNER + bundle.outputFiles[0].text);
// ajv is only needed to build, so the shape of its errors is written out.
const declarations = `${BANNER}import type * as types from './types.js';
export interface Violation {
  keyword: string; instancePath: string; params: Record<string, unknown>; message?: string;
  data?: unknown; schema?: unknown; parentSchema?: Record<string, unknown>; propertyName?: string;
}
/** Fills in defaults as it checks. After a false answer, \`errors\` holds every violation. */
export interface Validator<T> { (value: unknown): value is T; errors?: Violation[] | null }
${schemas.map(({ title }) => `export const is${title}: Validator<types.${title}>;`).join('\n')}
`;
for (const folder of ['schemas/generated', 'dist/schemas/generated'])
  writeFileSync(`${folder}/validators.d.ts`, declarations);
