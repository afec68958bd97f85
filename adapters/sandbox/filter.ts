// The seccomp allowlist. It blocks what Landlock does not cover, and sends calls that need a decision to the station.
import { constants } from 'node:os';
import {
  AF_INET,
  AF_INET6,
  AF_UNIX,
  O_ACCMODE,
  O_CREAT,
  O_PATH,
  O_TRUNC,
  SOCK_DGRAM,
  SOCK_SEQPACKET,
  SOCK_STREAM,
  SOL_SOCKET,
} from './linux.js';
import { ARCHITECTURE, numberOf, type Syscall } from './syscalls.js';

const { EPERM, ENOSYS, ENOTTY, ENOTSUP, EACCES, EINVAL } = constants.errno;

/** Classic BPF: code, jump if true, jump if false, operand. */
type Instruction = [number, number, number, number];
type Block = Instruction[];

const [LOAD, AND, EQUAL, AT_LEAST, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x06];
const ALLOW: Block = [[RETURN, 0, 0, 0x7fff0000]];
const ASK: Block = [[RETURN, 0, 0, 0x7fc00000]];
const KILL: Block = [[RETURN, 0, 0, 0x80000000]];
const fail = (errno: number): Block => [[RETURN, 0, 0, 0x50000 | errno]];
/** Success, without running the call. */
const PRETEND = fail(0);

/** Tests only an argument's low 32 bits. For every argument tested here, the kernel ignores the rest. */
function when(argument: number, values: number[], then: Block, otherwise: Block, mask = 0xffffffff): Block {
  const tests = values.map((value, at): Instruction => [EQUAL, values.length - at - 1 + otherwise.length, 0, value]);
  return [[LOAD, 0, 0, 16 + 8 * argument], [AND, 0, 0, mask], ...tests, ...otherwise, ...then];
}

const HARMLESS = `read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup
  dup2 dup3 pipe pipe2 sendfile copy_file_range fsync fdatasync ftruncate fadvise64 flock creat stat lstat fstat
  newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents getdents64 getcwd chdir fchdir
  mkdir mkdirat rmdir unlink unlinkat rename renameat umask brk mmap munmap mremap mprotect msync madvise membarrier poll
  ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2
  signalfd4 timerfd_create timerfd_settime timerfd_gettime sendto recvfrom sendmsg recvmsg shutdown getsockname
  getpeername getsockopt rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigpending rt_sigtimedwait sigaltstack pause alarm
  setitimer getitimer restart_syscall nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times futex
  set_robust_list set_tid_address rseq arch_prctl sched_yield sched_getaffinity sched_getparam sched_getscheduler
  sched_get_priority_max sched_get_priority_min getcpu getpriority execve execveat exit exit_group wait4 waitid getpid
  getppid gettid getpgrp getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setresuid setresgid
  getrlimit setrlimit getrusage uname sysinfo getrandom inotify_rm_watch`.split(/\s+/) as Syscall[];

/** ENOTSUP makes libraries fall back to another method, where EPERM would make them fail. */
const UNSUPPORTED = `fallocate getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr
  removexattr lremovexattr fremovexattr`.split(/\s+/) as Syscall[];

/** Duplicating, flags, record locks and reading a pipe's size. Not leases, nor F_SETOWN, which directs signals. */
const FCNTLS = [0, 1, 2, 3, 4, 5, 6, 7, 36, 37, 38, 1030, 1032];
/** FIONREAD, FIONBIO, FIONCLEX, FIOCLEX. */
const IOCTLS = [0x541b, 0x5421, 0x5450, 0x5451];
/** Setting and getting a thread's name, and asking for capabilities and no-new-privs. */
const PRCTLS = [15, 16, 23, 39];
/** Every CLONE_NEW*, CLONE_PARENT and CLONE_PTRACE. */
const FORBIDDEN_CLONES = 0x7e02a000;

const { SIGCONT } = constants.signals;

/** SO_REUSEADDR, SO_KEEPALIVE, SO_RCVTIMEO and SO_SNDTIMEO, which a Unix socket takes like any other. */
const SOCKET_OPTIONS = [2, 9, 20, 21];

/** The station answers `socket` with a Unix socket that is already connected, so `connect` and `bind` must never run. */
const NETWORK: Partial<Record<Syscall, Block>> = {
  socket: when(0, [AF_INET, AF_INET6], when(1, [SOCK_STREAM, SOCK_DGRAM], ASK, fail(EPERM), 0xf), fail(EPERM)),
  connect: ASK,
  bind: PRETEND,
  sendmmsg: ALLOW,
  setsockopt: when(1, [SOL_SOCKET], when(2, SOCKET_OPTIONS, ALLOW, PRETEND), PRETEND),
  getsockopt: when(1, [SOL_SOCKET], ALLOW, ASK),
  getsockname: ASK,
  getpeername: ASK,
  // Only a call that wants the sender's address.
  recvfrom: when(4, [0], ALLOW, ASK),
  recvmsg: ASK,
};

/** Before its third version, Landlock lets a file be truncated by opening it without write access. */
const unlessTruncating = (flags: number, then: Block): Block =>
  when(flags, [O_TRUNC, O_TRUNC | O_ACCMODE], fail(EACCES), then, O_TRUNC | O_ACCMODE);

/** Where a directory has a broker, the station sees every call that reads or changes a file by its path. */
function brokeredRules(landlockAbi: number): Partial<Record<Syscall, Block>> {
  const open = (flags: number): Block => when(flags, [O_PATH], ALLOW, unlessTruncating(flags, ASK), O_PATH);
  const asked = 'creat mkdir mkdirat rmdir unlink unlinkat rename renameat symlink symlinkat execve execveat'.split(
    ' ',
  );
  return {
    ...Object.fromEntries(asked.map((name) => [name, ASK])),
    open: open(1),
    openat: open(2),
    truncate: landlockAbi >= 3 ? ASK : fail(EACCES),
    renameat2: when(4, [0, 1, 2], ASK, fail(EPERM)),
  };
}

function rules(landlockAbi: number): Partial<Record<Syscall, Block>> {
  // The station supplies a few files itself, for reading only.
  const open = (flags: number): Block =>
    when(flags, [0], ASK, unlessTruncating(flags, ALLOW), O_ACCMODE | O_CREAT | O_TRUNC | O_PATH);
  // Only the station may send SIGCONT. One already in flight would resume a process after its stop was confirmed.
  const signal = (number: number): Block => when(number, [SIGCONT], fail(EPERM), when(0, [process.pid], ALLOW, ASK));
  return {
    ...Object.fromEntries(HARMLESS.map((name) => [name, ALLOW])),
    open: open(1),
    openat: open(2),
    truncate: landlockAbi >= 3 ? ALLOW : fail(EACCES),
    // RENAME_WHITEOUT would leave a device behind.
    renameat2: when(4, [0, 1, 2], ALLOW, fail(EPERM)),
    fcntl: when(1, FCNTLS, ALLOW, fail(EPERM)),
    ioctl: when(1, IOCTLS, ALLOW, fail(ENOTTY)),
    prctl: when(0, PRCTLS, ALLOW, fail(EPERM)),
    // Go copies from a socket with this call, and falls back to reading and writing only after EINVAL.
    splice: fail(EINVAL),
    prlimit64: when(0, [0], ALLOW, fail(EPERM)),
    // Unix streams and packet sequences only: one end of a datagram pair can send to any address.
    socketpair: when(0, [AF_UNIX], when(1, [SOCK_STREAM, SOCK_SEQPACKET], ALLOW, fail(EPERM), 0xf), fail(EPERM)),
    // The low byte of the flags is the signal that the parent gets when the child exits.
    clone: when(0, [SIGCONT], fail(EPERM), when(0, [0], ASK, fail(EPERM), FORBIDDEN_CLONES), 0xff),
    fork: ASK,
    vfork: ASK,
    chmod: ASK,
    fchmod: ASK,
    fchmodat: ASK,
    chown: ASK,
    lchown: ASK,
    fchown: ASK,
    fchownat: ASK,
    utimensat: ASK,
    inotify_init: ASK,
    inotify_init1: ASK,
    inotify_add_watch: ASK,
    kill: signal(1),
    tkill: signal(1),
    tgkill: signal(2),
    rt_sigaction: when(0, [constants.signals.SIGCHLD], ASK, ALLOW),
    ...Object.fromEntries(UNSUPPORTED.map((name) => [name, fail(ENOTSUP)])),
  };
}

/** An array of `struct sock_filter`, for the calling process and its descendants. */
export function filterProgram(
  landlockAbi: number,
  { network, brokered }: { network: boolean; brokered: boolean },
): Buffer {
  const program: Block = [[LOAD, 0, 0, 4], [EQUAL, 1, 0, ARCHITECTURE?.audit ?? 0], ...KILL, [LOAD, 0, 0, 0]];
  // x32 shares x86-64's architecture word, and sets this bit in the number.
  program.push([AT_LEAST, 0, 1, 0x40000000], ...KILL);
  const blocks = { ...rules(landlockAbi), ...(brokered && brokeredRules(landlockAbi)), ...(network && NETWORK) };
  for (const [name, block] of Object.entries(blocks)) {
    const number = numberOf(name as Syscall);
    if (number !== null) program.push([EQUAL, 0, block.length, number], ...block);
  }
  // A filter cannot read clone3's flags. It and unlisted newer calls return ENOSYS, so libraries use older ones.
  program.push([AT_LEAST, 0, 1, numberOf('clone3') ?? 0], ...fail(ENOSYS), ...fail(EPERM));
  const words = program.flatMap(([code, yes, no, operand]) => [code | (yes << 16) | (no << 24), operand]);
  return Buffer.from(new Uint32Array(words).buffer);
}
