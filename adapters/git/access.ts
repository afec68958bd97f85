// The settings and variables with which git reaches a remote: a path, an HTTP(S) address or an ssh address.
import { existsSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { LIMITS } from '../../schemas/limits.js';
import { singleQuoted } from '../../schemas/text.js';
import { AUTHORITY_VARIABLES, certificatesForProcess } from '../certificates.js';
import { orUndefined } from '../fallible.js';
import { proxyFor } from '../network.js';
import { type GitOptions, LOW_MEMORY } from './program.js';
import { isSsh, type Remote } from './remote.js';

type Access = Required<Pick<GitOptions, 'settings' | 'env'>>;

/** GitHub's app tokens need this user name. Its other tokens, GitLab and Gitea take any. */
const DEFAULT_USER = 'x-access-token';

/** A git that outlives a killed station must give up by itself. */
const giveUpSeconds = (): number => Math.ceil((2 * LIMITS.git_idle_ms) / 1000);

/** Git serves another user's repo only if the machine's config lists it as safe, so the serving side then reads that config. */
export function servingEnv(path: string): NodeJS.ProcessEnv {
  if (orUndefined(() => statSync(path).uid) === process.getuid?.()) return {};
  const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM } = process.env;
  return { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM };
}

function pathAccess(path: string): Access {
  const variables = Object.entries(servingEnv(path))
    .map(([name, value]) => (value === undefined ? `unset ${name};` : `export ${name}=${singleQuoted(value)};`))
    .join(' ');
  const serving = { ...LOW_MEMORY, 'uploadpack.allowFilter': 'true', 'uploadpack.allowAnySHA1InWant': 'true' };
  const options = Object.entries(serving).map(([key, value]) => `-c ${key}=${value}`);
  return {
    settings: {
      'remote.origin.url': path,
      'remote.origin.uploadpack': `${variables} exec git ${options.join(' ')} upload-pack`,
      'remote.origin.receivepack': `${variables} exec git receive-pack`,
    },
    env: { GIT_ALLOW_PROTOCOL: 'file' },
  };
}

/** ssh splits a setting at spaces, and expands % in it. */
const sshFile = (path: string): string => `"${path.replaceAll(/["\\]/g, String.raw`\$&`).replaceAll('%', '%%')}"`;

/** ssh brings the user's agent, config and known hosts, for which it may need any variable. */
function sshAccess({ url, sshKey, knownHosts }: Remote): Access {
  const settings = [
    'BatchMode=yes',
    'StrictHostKeyChecking=yes',
    'UpdateHostKeys=no',
    'ClearAllForwardings=yes',
    'ForwardAgent=no',
    `ConnectTimeout=${giveUpSeconds()}`,
    `ServerAliveInterval=${giveUpSeconds()}`,
    ...(sshKey ? [`IdentityFile=${sshFile(sshKey)}`, 'IdentitiesOnly=yes'] : []),
    ...(knownHosts ? [`UserKnownHostsFile=${sshFile(knownHosts)}`, 'GlobalKnownHostsFile=none'] : []),
  ];
  const program = process.env['GIT_SSH_COMMAND'] || 'ssh';
  return {
    settings: { 'remote.origin.url': url.replace(/^ssh:\/\//i, 'ssh://') },
    env: {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('GIT_'))),
      GIT_SSH_COMMAND: `${program} -T ${settings.map((setting) => `-o ${singleQuoted(setting)}`).join(' ')}`,
      GIT_SSH_VARIANT: 'ssh',
      GIT_ALLOW_PROTOCOL: 'ssh',
    },
  };
}

let bundle: { file: string; named: string } | undefined;

/** Git takes one file of authorities, so those that Node is told to add are joined with the system's. */
function authorities(): Record<string, string> {
  const named = AUTHORITY_VARIABLES.map((name) => process.env[name]).join('');
  if (named === '') return {};
  // A cleaner of temporary files may have removed it.
  if (bundle?.named !== named || !existsSync(bundle.file)) {
    const folder = mkdtempSync(join(tmpdir(), 'station-authorities-'));
    process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
    const [all = ''] = certificatesForProcess().files.values();
    bundle = { file: join(folder, 'bundle.pem'), named };
    writeFileSync(bundle.file, all);
  }
  return { 'http.sslCAInfo': bundle.file, 'http.proxySSLCAInfo': bundle.file };
}

/** The value of the Authorization header. The user name is the one in the address, if it has one. */
export function authorizationOf(url: string, token: string): string {
  const user = decodeURIComponent(new URL(url).username) || DEFAULT_USER;
  return `Basic ${Buffer.from(`${user}:${token}`).toString('base64')}`;
}

export const withoutUser = (url: string): string => Object.assign(new URL(url), { username: '' }).href;

/** Git follows no redirect, since it would go on sending the token wherever that led. */
function httpAccess(url: string, token: string | undefined): Access {
  const target = new URL(withoutUser(url));
  const proxy = proxyFor(target);
  return {
    settings: {
      'remote.origin.url': target.href,
      'http.followRedirects': 'false',
      'http.lowSpeedLimit': '1',
      'http.lowSpeedTime': String(giveUpSeconds()),
      ...(proxy && { 'http.proxy': proxy.href, 'http.proxyAuthMethod': 'basic' }),
      ...(token && { 'http.extraHeader': `Authorization: ${authorizationOf(url, token)}` }),
      ...((target.protocol === 'https:' || proxy?.protocol === 'https:') && authorities()),
    },
    env: { GIT_ALLOW_PROTOCOL: target.protocol.slice(0, -1) },
  };
}

export function accessTo(remote: Remote, token: string | undefined): Access {
  if (isAbsolute(remote.url)) return pathAccess(remote.url);
  return isSsh(remote.url) ? sshAccess(remote) : httpAccess(remote.url, token);
}
