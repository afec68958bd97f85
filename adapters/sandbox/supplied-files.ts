// The files that programs expect of a machine. The real ones would tell of its users, hosts and load, so these are made up.
import { availableParallelism } from 'node:os';
import { USER_NAME } from './environment.js';

/** Nothing listens at this address: the station answers every DNS query itself. */
const NAME_SERVER = '127.0.0.1';

/** Node counts the processors in /proc/stat, and worker pools take their size from that. */
function idleProcessors(): string {
  const names = ['cpu ', ...Array.from({ length: availableParallelism() }, (_, index) => `cpu${index}`)];
  return `${names.map((name) => `${name}${' 0'.repeat(10)}\n`).join('')}intr 0\nctxt 0\nbtime 0\n`;
}

/** The text of each file, by its path. */
export function suppliedFiles(home: string): Map<string, string> {
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  return new Map([
    ['/etc/passwd', `${USER_NAME}:x:${uid}:${gid}::${home}:/bin/sh\n`],
    ['/etc/group', `${USER_NAME}:x:${gid}:\n`],
    ['/etc/nsswitch.conf', 'passwd: files\ngroup: files\nhosts: files dns\n'],
    ['/etc/hosts', '127.0.0.1 localhost\n'],
    // Without a search domain of its own, a resolver would add that of the machine's name.
    ['/etc/resolv.conf', `nameserver ${NAME_SERVER}\nsearch .\n`],
    // git gives up if this file exists and cannot be read, and makes no commit without an author.
    ['/etc/gitconfig', `[user]\nname = ${USER_NAME}\nemail = ${USER_NAME}@localhost\n`],
    ['/proc/stat', idleProcessors()],
  ]);
}
