import { StationError } from '../../schemas/errors.js';

export interface SshAddress {
  /** `host` or `user@host`. */
  destination: string;
  port: string | undefined;
  path: string;
}

// Names start with no dash and hold nothing that a shell reads, since ssh may put them into a ProxyCommand.
const LOGIN = String.raw`(?<user>\w[\w.+-]*@)?(?:(?<name>\w[\w.-]*)|\[(?<ipv6>[\da-f:.]+)\])`;
const URL_FORM = new RegExp(String.raw`^ssh://${LOGIN}(?::(?<port>\d{1,5}))?(?<path>/.+)$`, 'i');
/** An @ before the first slash would make it `user:password@host`. */
const SCP_FORM = new RegExp(String.raw`^${LOGIN}:(?!//|:|[^/]*@)(?<path>.+)$`, 'i');

/** Reads `ssh://user@host:port/path` or `user@host:path`. No error repeats the address. */
export function parseSshAddress(address: string): SshAddress {
  if (/^ssh:\/\/[^/]*:[^/]*@/i.test(address)) {
    throw new StationError('remote_has_credentials', 'the address holds a password', {
      hint: 'leave it out, and give a key by --ssh-key',
    });
  }
  const url = URL_FORM.exec(address);
  const { user = '', name, ipv6, port, path: written = '' } = (url ?? SCP_FORM.exec(address))?.groups ?? {};
  // As in git, /~ starts a path in a home folder.
  const path = url ? decoded(written).replace(/^\/~/, '~') : written;
  if (!/^(?!-)\P{Cc}+$/u.test(path)) {
    throw new StationError(
      'remote_invalid',
      'the address is not of the form user@host:path or ssh://user@host:port/path',
    );
  }
  return { destination: `${user}${name ?? ipv6}`, port, path };
}

function decoded(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    throw new StationError('remote_invalid', 'the address has a % that starts no escape');
  }
}
