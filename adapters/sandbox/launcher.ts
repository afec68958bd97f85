// A process that sandboxes its own main thread and then executes the program; execve ends its other threads. It exits
// if any step fails, so the program starts fully sandboxed or not at all.
import { constants } from 'node:os';
import { LIMITS } from '../../schemas/limits.js';
import { CHANNEL, receive, send, type LaunchRequest } from './channel.js';
import { filterProgram } from './filter.js';
import { landlockAbi, READ, Ruleset, RUN, WRITE } from './landlock.js';
import { attempt, call, cString, words } from './linux.js';

const [PR_SET_NO_NEW_PRIVS, CAPABILITY_VERSION_3, F_SETFD, CLOSE_RANGE_CLOEXEC] = [38, 0x20080522, 2, 4];
const [RLIMIT_FSIZE, RLIMIT_CORE, RLIMIT_NOFILE, RLIMIT_AS] = [1, 4, 7, 9];
const [SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE_RECV] = [1, 8, 32];

function step<Result>(name: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    send(CHANNEL, { step: name, reason: (error as Error).message });
    process.exit(1);
  }
}

function limit(resource: number, most: number): void {
  const present = words(0, 0);
  call('prlimit64', 0, resource, 0, present);
  const value = Math.min(most, Number(present.readBigUInt64LE(8)));
  call('prlimit64', 0, resource, words(value, value), 0);
}

// The steps that are the same for every program run before the request arrives.
const abi = step('Landlock', landlockAbi);
const ruleset = step('Landlock', () => new Ruleset(abi));
step('no-new-privs', () => call('prctl', PR_SET_NO_NEW_PRIVS, 1));
step('capabilities', () => call('capset', words(CAPABILITY_VERSION_3), words(0, 0, 0)));
step('descriptors', () => {
  call('close_range', CHANNEL, 0xffffffff, CLOSE_RANGE_CLOEXEC);
  // Node marks even these close-on-exec.
  for (const standard of [0, 1, 2]) call('fcntl', standard, F_SETFD, 0);
});
step('signals', () => {
  // Node ignores these two, and a program would inherit that.
  for (const signal of [constants.signals.SIGPIPE, constants.signals.SIGXFSZ])
    call('rt_sigaction', signal, words(0, 0, 0, 0), 0, 8);
});
step('limits', () => {
  limit(RLIMIT_CORE, 0);
  limit(RLIMIT_NOFILE, LIMITS.process_descriptors);
});
const filters = [false, true].map((network) =>
  [false, true].map((brokered) => filterProgram(abi, { network, brokered })),
);

const { argv, env, cwd, paths, limits, file_bytes, network, brokered } =
  receive<LaunchRequest>(CHANNEL)?.message ?? process.exit(0);
const list = (texts: string[]): Buffer => words(...texts.map(cString), 0);
const command = [cString(argv[0]), list(argv), list(Object.entries(env).map((pair) => pair.join('=')))];

step('working directory', () => call('chdir', cString(cwd)));
step('Landlock', () => {
  for (const path of paths.run) ruleset.allow(path, RUN);
  for (const path of paths.read) ruleset.allow(path, READ);
  for (const path of paths.write) ruleset.allow(path, WRITE);
  ruleset.enforce();
});
step('seccomp', () => {
  const filter = filters[Number(network)]?.[Number(brokered)] ?? process.exit(1);
  const program = words(filter.length / 8, filter);
  send(CHANNEL, { confined: true }, call('seccomp', SET_MODE_FILTER, NEW_LISTENER | WAIT_KILLABLE_RECV, program));
});
step('limits', () => limit(RLIMIT_FSIZE, file_bytes));
// The memory limit is set last, because the launcher itself may already exceed it.
step('limits', () => limit(RLIMIT_AS, limits.memory_mib * 2 ** 20));
send(CHANNEL, { exec_errno: -attempt('execve', ...command) });
process.exit(1);
