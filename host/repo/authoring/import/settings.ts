// Turns the arguments and variables of a client's entry into those of a manifest: secrets are taken out, paths on this machine
// become the server's own directories, and addresses give its hosts.
import { readFileSync, statSync } from 'node:fs';
import { basename, extname, relative } from 'node:path';
import { parseEnv } from 'node:util';
import { orUndefined } from '../../../../adapters/fallible.js';
import { onDisk } from '../../../../adapters/git/directory.js';
import { hostEntry } from '../../../../schemas/hosts.js';
import type { ClientEntry } from '../../../clients/entries.js';
import type { ServerSecret } from '../servers/secrets.js';
import { pathOf, REFERENCE, withFolders } from './references.js';
import { addressIn, hasRandomPart, isFlag, isSecret, namesPath, namesSecret } from './secret-rules.js';
import type { Source } from './source.js';

/** The client reads such a secret from a variable of the same name, so all servers that name it share it. */
export const FROM_VARIABLE = 'as in the client';

export interface ImportedSecret extends ServerSecret {
  /** Where the client had it, for the user who must set the variable. */
  from: string;
}

const DEFAULT_PORTS: Record<string, number> = {
  http: 80,
  ws: 80,
  https: 443,
  wss: 443,
  postgres: 5432,
  postgresql: 5432,
  mysql: 3306,
  redis: 6379,
  rediss: 6379,
  mongodb: 27017,
  amqp: 5672,
  bolt: 7687,
  neo4j: 7687,
};

/** These describe the machine, and the sandbox sets its own. */
const OF_THE_MACHINE =
  /^(PATH|HOME|USER|TMPDIR|APPDATA|NODE_PATH|PYTHONPATH|NODE_OPTIONS|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+|(HTTPS?|NO|ALL)_PROXY)$/i;

export const variableName = (text: string): string =>
  text
    .toUpperCase()
    .replace(/[^A-Z\d]+/g, '_')
    .replace(/^(?=\d)/, '_');
const isWithin = (path: string, folder: string): boolean => !relative(folder, path).startsWith('..');

export class Settings {
  readonly args: string[] = [];
  readonly env: Record<string, string> = {};
  readonly secrets: ImportedSecret[] = [];
  readonly hosts = new Set<string>();
  readonly notes: string[] = [];

  constructor(
    private readonly id: string,
    private readonly entry: ClientEntry,
    private readonly source: Source,
  ) {
    const { env_file } = entry;
    const inFile = env_file === undefined ? {} : onDisk(() => parseEnv(readFileSync(pathOf(env_file, entry), 'utf8')));
    const variables = { ...inFile, ...entry.env } as Record<string, string>;
    for (const [name, value] of Object.entries(variables)) this.#takeVariable(name, value, variables);
    for (const word of source.args) this.#takeArgument(word);
  }

  #takeVariable(name: string, given: string, all: Record<string, string>): void {
    if (OF_THE_MACHINE.test(name) || !/^[A-Za-z_]\w*$/.test(name))
      return void this.notes.push(`The variable ${name} of ${this.id} was not carried over.`);
    if (name.endsWith('HOST') && /^[\w.-]+$/.test(given) && given !== '0.0.0.0')
      this.#takeHost(name, given, Number(all[name.replace(/HOST$/, 'PORT')]));
    const text = this.#translate(name, given, name, `from env.${name}`);
    // A secret of this name is a variable already.
    if (text !== `\${secret:${name}}`) this.env[name] = text;
  }

  #takeHost(name: string, host: string, port: number): void {
    const words = `${name} ${this.id}`.toLowerCase().replace(/^pg/, 'postgres');
    const usual =
      Object.entries(DEFAULT_PORTS).find(([scheme]) => scheme.length > 4 && words.includes(scheme))?.[1] ?? 443;
    if (!port) this.notes.push(`For ${this.id}, ${name} comes with no port, so it may reach ${host} at port ${usual}.`);
    this.hosts.add(hostEntry(host, port || usual));
  }

  #takeArgument(word: string): void {
    const previous = this.args.at(-1) ?? '';
    const [, prefix = '', value = word] = /^(-{0,2}[\w-]+=)(.*)$/s.exec(word) ?? [];
    const option = (prefix || (isFlag(previous, '') ? previous : '')).replace(/^-+|=$/g, '');
    if (!prefix && isFlag(word, option)) return void this.args.push(word);
    const name = variableName(`${this.id}_${option || (addressIn(value) ? 'url' : 'secret')}`);
    const text =
      prefix + this.#translate(option, value, name, option ? `from its argument ${option}` : 'from its arguments');
    if (text !== '${workspace}' || option || !this.args.includes(text)) this.args.push(text);
    else this.notes.push(`A server has one workspace, so ${this.id} gets no second folder for ${word}.`);
  }

  /** `key` is the variable or option that takes the value. If it is a secret, the server knows it as `name`. */
  #translate(key: string, given: string, name: string, from: string): string {
    const value = withFolders(given, this.entry);
    const url = addressIn(value);
    const port = url && Number(url.port || DEFAULT_PORTS[url.protocol.slice(0, -1)]);
    if (url && port && /^[\w.-]+$|^\[/.test(url.hostname)) this.hosts.add(hostEntry(url.hostname, port));
    const references = [...value.matchAll(REFERENCE)];
    const [whole, kind, referred = '', otherwise] = references[0] ?? [];
    if (whole === value && otherwise && !isSecret(key, otherwise)) return this.#translate(key, otherwise, name, from);
    if (whole === value)
      return this.#secret(
        name,
        kind === 'input' ? name : variableName(referred),
        otherwise,
        kind === 'input' ? 'which the client asked for' : FROM_VARIABLE,
      );
    // What stands around the references is kept, unless it could hold a secret of its own.
    const rest = value
      .replace(REFERENCE, '')
      .replace(/(bearer|basic|token) |authorization/gi, '')
      .replace(/[=;]|:@/g, ' ');
    if (whole && !isSecret(/[a-z\d]/i.test(rest) ? key : '', rest))
      return value.replace(REFERENCE, (_, __, one: string) =>
        this.#secret(variableName(one), variableName(one), undefined, FROM_VARIABLE),
      );
    return (
      this.#directory(key, value, given) ??
      (whole || isSecret(key, value) ? this.#secret(name, name, value, from) : value)
    );
  }

  #secret(wanted: string, variable: string, value: string | undefined, from: string): string {
    const taken = this.secrets.find((one) => one.name === wanted);
    if (taken?.variable === variable && (value === undefined || taken.value === value)) return `\${secret:${wanted}}`;
    const name = taken ? `${wanted}_${this.secrets.length + 1}` : wanted;
    const own = variable === wanted ? name : variable;
    this.secrets.push({ name, variable: own, value: value ?? process.env[own], from });
    return `\${secret:${name}}`;
  }

  /** What takes the place of a path on this machine. Undefined if the value is no path. */
  #directory(key: string, value: string, given: string): string | undefined {
    if (!/^(\/|\.\.?(\/|$)|[A-Za-z]:\\)/.test(value)) return undefined;
    const path = pathOf(value, this.entry);
    const stats = orUndefined(() => statSync(path));
    // A key in base64 can start with a slash, and so can the path of an API.
    const isKey = namesSecret(key) && (!namesPath(key) || (extname(value) === '' && hasRandomPart(value)));
    if (!stats && (isKey || /^\/[^/]*$|[+=]/.test(value))) return undefined;
    const { project } = this.entry;
    const noted = (name: string, why: string): string => (
      this.notes.push(`For ${this.id}, ${value} became ${name}: ${why}.`),
      name
    );
    if (
      stats?.isFile() &&
      this.source.command?.startsWith('./') &&
      isWithin(path, this.source.path) &&
      !namesSecret(key)
    )
      return noted(
        `\${artifact}/${relative(this.source.path, path)}`,
        'it is packed with the server, and is read-only',
      );
    if (stats ? !stats.isDirectory() : extname(value) !== '')
      return noted(
        `\${state}/${basename(value.replaceAll('\\', '/'))}`,
        'the server cannot read this machine, so that file starts out missing',
      );
    if (/cache|data|state|stor|memory|db|log/i.test(key))
      return noted('${state}', "it is the server's own folder, and starts out empty");
    const below =
      isWithin(path, project) && /^(\.|\$\{(workspace|CLAUDE_PROJECT))/.test(given) ? relative(project, path) : '';
    return noted(
      below ? `\${workspace}/${below}` : '${workspace}',
      'the workspace is the folder that `station connect --workspace` names',
    );
  }
}
