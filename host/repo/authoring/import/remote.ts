// The address and headers of a client's remote server, with their secrets taken out.
import type { ClientEntry } from '../../../clients/entries.js';
import { REFERENCE } from './references.js';
import { isSecret } from './secret-rules.js';
import { FROM_VARIABLE, type ImportedSecret, variableName } from './settings.js';
import { notImported } from './source.js';

export interface RemoteSettings {
  url: string;
  transport: 'sse' | undefined;
  headers: Record<string, string>;
  secrets: ImportedSecret[];
}

/** `mcp-remote` is a bridge for clients that speak only stdio. */
function bridged({ words }: ClientEntry): ClientEntry['remote'] {
  const rest = words.slice(words.findIndex((word) => /^mcp-remote(@|$)/.test(word)) + 1);
  const url = rest.length < words.length && rest.find((word) => /^https?:\/\//.test(word));
  const pairs = rest
    .filter((_, at) => rest[at - 1] === '--header')
    .map((pair) => /^([^:]*):? *(.*)$/s.exec(pair)?.slice(1) ?? []);
  return url
    ? { url, is_sse: rest.includes('sse-only'), headers: Object.fromEntries(pairs) as Record<string, string> }
    : undefined;
}

/** Undefined if the entry is no remote server. */
export function remoteSettings(id: string, entry: ClientEntry): RemoteSettings | undefined {
  const remote = entry.remote ?? bridged(entry);
  if (!remote || entry.disabled) return undefined;
  const withEntryVariables = (text: string): string =>
    text.replace(REFERENCE, (whole, _kind, name: string) =>
      Object.hasOwn(entry.env, name) ? (entry.env[name] ?? whole) : whole,
    );
  const url = remote.url.replace(REFERENCE, (whole, _kind, _name, otherwise?: string) => otherwise ?? whole);
  if (url.includes('${') || isSecret('', url))
    throw notImported(
      'its address holds a variable, or what could be a key',
      'if the address is no secret, run `station add URL --mcp`',
    );
  const secrets: ImportedSecret[] = [];
  const secret = (name: string, value: string | undefined, from: string): string => {
    if (!secrets.some((one) => one.name === name))
      secrets.push({ name, variable: name, value: value ?? process.env[name]?.trim(), from });
    return `\${secret:${name}}`;
  };
  const headers = Object.entries(remote.headers).map(([header, given]) => {
    const [, scheme = '', value = ''] =
      /^(?:(bearer|basic|token)\s+)?(.*)$/is.exec(withEntryVariables(given).trim()) ?? [];
    const [whole, kind, referred = '', otherwise] = [...value.matchAll(REFERENCE)][0] ?? [];
    const own = variableName(`${id}_${/^authorization$/i.test(header) ? 'token' : header}`);
    const taken = (): string => {
      if (whole === value)
        return kind === 'input'
          ? secret(own, undefined, 'which the client asked for')
          : secret(variableName(referred), process.env[referred] ?? otherwise, FROM_VARIABLE);
      if (whole) return secret(own, undefined, `the whole value of its header ${header}`);
      return isSecret(header, value) ? secret(own, value, `from its header ${header}`) : value;
    };
    return [header, `${scheme} ${taken()}`.trim()] as const;
  });
  return { url, transport: remote.is_sse ? 'sse' : undefined, headers: Object.fromEntries(headers), secrets };
}
