import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, closeSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { PROCESS_ENV } from '../../dist/adapters/sandbox/environment.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { python, sh, stationRunning, yard } from './driver.js';
import { atEnd } from '../support/story.js';

/** Each line of Python must be refused when confined, and must then work unconfined. */
async function guarded({ confined, free }, attempts, options) {
  const argv = python(`import ctypes, fcntl, json, os, resource, signal
from socket import *
libc = ctypes.CDLL(None, use_errno=True)
def c(result):
    if result < 0: raise OSError(ctypes.get_errno(), '')
    return result
def works(line):
    try: exec(line)
    except OSError: return False
    return True
print(json.dumps([line for line in ${JSON.stringify(attempts)} if works(line)]))`);
  assert.deepEqual(JSON.parse((await confined(argv, options)).out), []);
  assert.deepEqual(JSON.parse((await free(argv)).out), attempts);
}

test("the station's home, another allocation, and their metadata are out of reach", async (t) => {
  const place = yard(t);
  for (const name of ['home', 'other']) {
    place.folder(name);
    place.file(`${name}/f`, 'secret');
  }
  const attempts = ['../home', join(place.root, 'other')].flatMap((at) => [
    `open('${at}/f').read()`,
    `os.listdir('${at}')`,
    `open('${at}/f', 'a')`,
    `open('${at}/new', 'w')`,
    `os.mkdir('${at}/folder')`,
    `os.truncate('${at}/f', 1)`,
    `os.chmod('${at}/f', 0o666)`,
    `os.chmod('f', 0o666, dir_fd=os.open('${at}', os.O_PATH))`,
    `os.chown('${at}/f', os.getuid(), os.getgid())`,
    `os.utime('${at}/f', (1, 1))`,
    `c(libc.inotify_add_watch(libc.inotify_init(), b'${at}', 2))`,
    `os.link('${at}/f', 'link'); os.unlink('link')`,
    `os.rename('${at}/f', 'taken'); os.rename('taken', '${at}/f')`,
    `os.unlink('${at}/f')`,
  ]);
  await guarded(place, [...attempts, `open('/etc/shells')`, `open('/proc/self/mounts')`, `os.listdir('/usr/local')`]);
});

test('what may be read may not be changed', async (t) => {
  const place = yard(t);
  const path = place.file('work/f', 'kept');
  const options = { writable: false };
  assert.equal((await place.confined(sh('cat f'), options)).out, 'kept');
  const attempts = [
    `open('f', 'r+')`,
    `os.open('f', os.O_RDONLY | os.O_TRUNC)`,
    `os.fchmod(os.open('f', 0), 0o666)`,
    `os.utime(os.open('f', 0))`,
    `os.setxattr('f', 'user.a', b'b')`,
    `fcntl.fcntl(os.open('f', 0), fcntl.F_SETLEASE, fcntl.F_RDLCK)`,
    `os.unlink('${path}')`,
  ];
  await guarded(place, attempts, options);
});

test('only plain files and folders can be made, and modes set on them hold no set-id bit', async (t) => {
  const place = yard(t);
  await place.confined(sh('touch -d @5 f && chmod 6755 f'));
  const { mode, mtimeMs } = statSync(join(place.work, 'f'));
  assert.deepEqual([mode & 0o7777, mtimeMs], [0o755, 5000]);
  await guarded(place, [
    `os.symlink('f', 'soft')`,
    `os.link('f', 'hard')`,
    `os.mkfifo('fifo')`,
    `os.mknod('socket', 0o140600)`,
    `os.chmod('.', 0o700)`,
  ]);
});

test('no kind of socket reaches a listener', async (t) => {
  const place = yard(t);
  const [path, abstract] = [join(place.root, 'socket'), place.root];
  const servers = [{ host: '127.0.0.1', port: 0 }, { path }].map((at) =>
    createServer((peer) => peer.destroy()).listen(at),
  );
  atEnd(t, () => servers.forEach((server) => server.close()));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  await guarded(place, [
    `create_connection(('127.0.0.1', ${servers[0].address().port}))`,
    `socket().bind(('127.0.0.1', 0))`,
    `s = socket(AF_INET, SOCK_DGRAM); s.bind(('127.0.0.1', 0)); s.sendto(b'x', s.getsockname())`,
    `socket(AF_UNIX).connect('${path}')`,
    `socket(AF_UNIX).bind('\\0${abstract}')`,
    `socketpair()[0].bind('\\0${abstract}-pair')`,
    `socketpair(AF_UNIX, SOCK_DGRAM)`,
    `socket(AF_NETLINK, SOCK_RAW)`,
  ]);
});

test('another process cannot be signalled, traced or adjusted, and the group cannot be left', async (t) => {
  const place = yard(t);
  const other = spawn('sleep', ['60'], { detached: true });
  atEnd(t, () => other.kill('SIGKILL'));
  const { pid } = other;
  await guarded(place, [
    `os.kill(${pid}, signal.SIGCONT)`,
    `os.killpg(${pid}, signal.SIGCONT)`,
    `c(libc.tgkill(${pid}, ${pid}, signal.SIGCONT))`,
    `c(libc.sigqueue(${pid}, signal.SIGCONT, 0))`,
    `os.pidfd_open(${pid})`,
    `fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, ${pid})`,
    `resource.prlimit(${pid}, resource.RLIMIT_CORE, (0, 0))`,
    `os.setpriority(os.PRIO_PROCESS, ${pid}, 19)`,
    ...['environ', 'stat', 'status', 'cmdline', 'maps', `task/${pid}/stat`].map(
      (name) => `open('/proc/${pid}/${name}').read()`,
    ),
    `open('/proc/self/../${pid}/stat').read()`,
    `open('/proc/%d/stat' % os.getppid()).read()`,
    `os.open('../../${pid}/stat', 0, dir_fd=os.open('/proc/self/fd', 0))`,
    `os.listdir('/proc/${pid}/fd')`,
    `os.listdir('/proc')`,
    // Its own child, so that the control works where Yama restricts tracing.
    `import subprocess; p = subprocess.Popen(['sleep', '9']); r = libc.ptrace(0x4206, p.pid, 0, 0); p.kill(); c(r)`,
    `c(libc.shmctl(c(libc.shmget(0, 4096, 0o600)), 0, 0))`,
    `os.memfd_create('m')`,
    `os.setsid()`,
  ]);
  assert.equal((await place.confined(sh('sleep 60 & kill $!; wait $!; echo $?'))).out, '143');
});

test('io_uring is absent', async (t) => {
  const { confined, free } = yard(t);
  const argv = python('import ctypes; print(ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) >= 0)');
  if ((await free(argv)).out !== 'True') return t.skip('this machine has io_uring turned off');
  assert.equal((await confined(argv)).out, 'False');
});

test('a call of another architecture is fatal', { skip: process.arch !== 'x64' }, async (t) => {
  const { confined, free } = yard(t);
  const argv = python('import ctypes; ctypes.CDLL(None).syscall(0x40000000 + 39)');
  assert.deepEqual([(await confined(argv)).signal, (await free(argv)).signal], ['SIGSYS', null]);
});

test('no descriptor, variable or capability is inherited', async (t) => {
  const { confined, confinement, free, file, start } = yard(t);
  const secret = openSync(file('secret', 'x'));
  atEnd(t, () => closeSync(secret));
  const stdio = ['pipe', 'pipe', 'pipe', ...Array(37).fill('ignore'), secret];
  const list = python(`import os; print([n for n in range(99) if os.path.exists(n)])`);
  assert.equal((await free(list, { stdio })).out, '[0, 1, 2, 40]');
  const station = stationRunning(confinement(list), 'confined.stdout.pipe(process.stdout)');
  assert.equal((await free(station, { stdio })).out, '[0, 1, 2]');

  const variables = Object.entries(PROCESS_ENV).map((pair) => pair.join('='));
  const [home, temporary, ...rest] = (await confined(['/usr/bin/env'])).out.split('\n');
  assert.deepEqual([temporary, rest], [home.replace('HOME', 'TMPDIR'), variables]);
  assert.notDeepEqual((await free(['/usr/bin/env'], { env: process.env })).out.split('\n'), variables);

  const [pid] = await once((await start(sh('echo $$; exec sleep 60'))).stdout, 'data');
  const status = readFileSync(`/proc/${Number(pid)}/status`, 'utf8');
  for (const line of [/CapPrm:\t0+\n/, /CapEff:\t0+\n/, /NoNewPrivs:\t1/, /SigIgn:\t0+\n/]) assert.match(status, line);
});

test('memory, file size, descriptors, forks and threads are bounded', async (t) => {
  const place = yard(t);
  const attempts = [
    `import mmap; mmap.mmap(-1, 600 << 20)`,
    `open('big', 'w').truncate(${LIMITS.file_bytes + 1})`,
    `os.posix_fallocate(os.open('big', os.O_RDWR), 0, ${LIMITS.file_bytes + 1})`,
    `os.dup2(0, ${LIMITS.process_descriptors})`,
  ];
  await guarded(place, attempts, { limits: { memory_mib: 512 } });
  const counting = python(`import os, threading
threading.stack_size(65536)
def count(most, start):
    for n in range(most):
        try: start()
        except (OSError, RuntimeError): return n
    return most
def brief():
    thread = threading.Thread(); thread.start(); thread.join()
print(count(9, lambda: os.wait() if os.fork() else os._exit(0)), count(300, brief),
      count(300, lambda: threading.Thread(target=threading.Event().wait, daemon=True).start()) == 300)`);
  assert.equal((await place.confined(counting, { limits: { forks: 3 } })).out, '3 300 False');
  assert.equal((await place.free(counting)).out, '9 300 True');
});

test('a tree is ended when its processes together hold or write too much', async (t) => {
  const { confined, free } = yard(t);
  const hog = (seconds) =>
    sh(`for n in 1 2 3; do python3 -c "import time; b = b'x' * (40 << 20); time.sleep(${seconds})" & done; wait`);
  assert.equal((await confined(hog(20), { limits: { memory_mib: 100 } })).limit?.code, 'memory_exhausted');
  assert.equal((await free(hog(0.2))).code, 0);
  const writer = (seconds) =>
    sh(`dd if=/dev/zero of=/dev/null bs=1M count=${LIMITS.process_written_bytes / 2 ** 20 + 1}; sleep ${seconds}`);
  assert.equal((await confined(writer(20))).limit?.code, 'writes_exhausted');
  assert.equal((await free(writer(0.1))).code, 0);
});
