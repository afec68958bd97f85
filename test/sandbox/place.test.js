// What a program may expect of any machine: a home, a user, its own /proc, and file watching.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { test } from 'node:test';
import { LIMITS } from '../../dist/schemas/limits.js';
import { python, sh, yard } from './driver.js';

const NODE = `
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'x'));
const watcher = fs.watch(folder, (_, name) => {
  watcher.close();
  const { username, homedir } = os.userInfo();
  console.log(JSON.stringify([os.homedir(), homedir, username, process.memoryUsage().rss > 1e6, os.cpus().length, name]));
});
fs.writeFileSync(path.join(folder, 'seen'), '');`;

test('a process and its children have a home that goes with them, a user, their own /proc, and can watch files', async (t) => {
  const { confined, sandbox, file } = yard(t);
  const script = file('work/script.js', NODE);
  const { out, errors } = await confined(
    sh(`'${process.execPath}' -e "$(cat ${script})"; id -un; git var GIT_AUTHOR_IDENT`),
  );
  const [line, user, git] = out.split('\n');
  const [home, ...rest] = JSON.parse(line || assert.fail(errors));
  assert.deepEqual([...rest, user], [home, 'plugin', true, availableParallelism(), 'seen', 'plugin']);
  assert.match(git, /^plugin <plugin@localhost>/);
  const other = await confined(
    python("import mimetypes, os; mimetypes.init(); print(os.environ['HOME'], os.listdir(os.environ['HOME']))"),
  );
  assert.match(other.out, / \[\]$/);
  assert.ok(!other.out.startsWith(home));
  await sandbox.close();
  assert.ok(!existsSync(home));
});

test("the user list is made up, and cannot be written, and /proc/self is the caller's own", async (t) => {
  const { confined } = yard(t);
  const { out } = await confined(
    python(`import os
print(len(open('/etc/passwd').readlines()), open('/proc/self/stat').read().split()[0] == str(os.getpid()))
for path in ['/etc/passwd', '/proc/self/fd/%d' % os.open('/etc/passwd', 0)]:
    try: os.write(os.open(path, os.O_RDWR), b'x')
    except PermissionError: print('refused')`),
  );
  assert.equal(out, '1 True\nrefused\nrefused');
  assert.ok(readFileSync('/etc/passwd', 'utf8').trim().includes('\n'));
});

test('only what a process was given can be watched, and only so much', async (t) => {
  const { confined, free, folder } = yard(t);
  const options = { read: [folder('given')] };
  const watching = python(`import ctypes, os
libc = ctypes.CDLL(None)
instance = libc.inotify_init()
watch = lambda path: libc.inotify_add_watch(instance, path.encode(), 0x100) > 0
print([watch(path) for path in ['.', '../given', '..', '../given/..', '/usr/bin', '/proc/self/cwd']])
print(all(libc.close(libc.inotify_init()) == 0 for _ in range(${2 * LIMITS.process_watchers})))
print(all(libc.inotify_init() >= 0 for _ in range(${LIMITS.process_watchers})))
os.chdir(os.environ.get('HOME', '.'))
print(all(os.mkdir(str(n)) or watch(str(n)) for n in range(${LIMITS.process_watches})))`);
  assert.equal((await confined(watching, options)).out, '[True, True, False, False, False, True]\nTrue\nFalse\nFalse');
  assert.equal((await free(watching)).out, '[True, True, True, True, True, True]\nTrue\nTrue\nTrue');
});
