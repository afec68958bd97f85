// The limits on what a running plugin, server or agent may use or send.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { test } from 'node:test';
import { parse } from '@bytecodealliance/jco-transpile/wasm-tools';
import { StubWasi } from '../../../dist/adapters/runtimes/component/wasi.js';
import { readListing } from '../../../dist/adapters/runtimes/mcp/listing.js';
import { ProcessTransport } from '../../../dist/adapters/runtimes/mcp/transport.js';
import { compileMetered } from '../../../dist/adapters/runtimes/meter/rewrite.js';
import { converse } from '../../../dist/adapters/services/acp-session.js';
import { LIMITS } from '../../../dist/schemas/limits.js';
import { brokeredChannel, NO_CLIENT } from '../../../dist/station/invoke/server-channel.js';
import { script } from '../../runtimes/driver.js';
import { python, yard } from '../../sandbox/driver.js';
import { withLimits } from '../../support/limits.js';
import { cutsAt, refusesPast, takesUpTo, times } from '../edge-tests.js';

const pipes = () => ({ stdin: new PassThrough(), stdout: new PassThrough(), stderr: new PassThrough() });

/** Gives `use` the interfaces of one call, and throws whatever stopped the call. */
function withWasi(use) {
  const wasi = new StubWasi();
  try {
    use(wasi.interfaces());
  } catch (error) {
    throw wasi.stopped ?? error;
  }
  return wasi;
}

const handles = (count) => withWasi((wasi) => times(count, wasi['wasi:cli/stdout'].getStdout));
const randomBytes = (size) => withWasi((wasi) => wasi['wasi:random/random'].getRandomBytes(BigInt(size)));

function outputShown(size) {
  const printed = withWasi((wasi) => wasi['wasi:cli/stdout'].getStdout().write(Buffer.alloc(size, '#')));
  return /#+/.exec(printed.crash('').message)[0].length;
}

/** A module of 2,000 bytes, whose imports have so many parameters for each. */
async function parametersPerByte(count) {
  const fields = `(type (func (param ${'i32 '.repeat(500)}))) ${'(import "" "" (func (type 0)))'.repeat(4 * count)}`;
  const padded = (size) => parse(`(module ${fields} (data "${'x'.repeat(size)}"))`);
  compileMetered(await padded(2200 - (await padded(200)).length));
}

const listed = (page) => readListing(async (_method, params) => page(params), {}, undefined, {});
const tools = (count) => listed(() => ({ tools: times(count, (n) => ({ name: `t${n}`, inputSchema: {} })) }));
const cursors = (count) => listed(({ cursor = 0 }) => ({ tools: [], nextCursor: cursor < count && cursor + 1 }));

async function logsWhole(size) {
  const process = pipes();
  const transport = new ProcessTransport(process, (text) => text);
  await once(process.stderr.end('x'.repeat(size)), 'end');
  assert.ok(transport.log().length <= LIMITS.server_stderr_chars);
  return transport.log().length === size;
}

function readsMessage(size) {
  const process = pipes();
  const transport = new ProcessTransport(process, (text) => text);
  process.stdout.write(`${'{}'.padEnd(size)}\n`);
  return new Promise((resolve) =>
    Object.assign(transport, { onmessage: () => resolve(true), onTooLarge: () => resolve(false) }),
  );
}

function passesNotices(size) {
  let passed = 0;
  const channel = brokeredChannel({ ...NO_CLIENT, notify: () => passed++ });
  channel.notify('m', 'x'.repeat(size - 2 * 'm""'.length));
  channel.notify('m', '');
  return passed === 2;
}

/** An agent whose every answer is a line of this size. */
function agentMessages(size) {
  const process = pipes();
  const result = { protocolVersion: 1, sessionId: 's', stopReason: 'end_turn' };
  process.stdin.on('data', (line) => {
    const answer = JSON.stringify({ jsonrpc: '2.0', id: JSON.parse(line).id, result });
    process.stdout.write(`${answer.padEnd(size)}\n`);
  });
  return converse(process, { task: 't', cwd: '/', scrub: (text) => text }, { max_bytes: Infinity });
}

export function defineTests() {
  refusesPast([
    ['component_handles', "a component's handles", 'memory_exhausted', handles],
    ['component_random_bytes', 'a request for randomness', 'plugin_trapped', randomBytes],
    ['wasm_parameters_per_byte', "the parameters of a module's imports", { message: /parameters/ }, parametersPerByte],
    ['server_tools', "a server's tools", 'description_invalid', tools],
    ['server_tools', "the pages after a server's first", 'description_invalid', cursors],
    ['acp_message_bytes', "an agent's message", { message: /1000/ }, agentMessages, 1000],
  ]);
  cutsAt([['component_output_bytes', 'the output of a component that crashed', outputShown]]);
  takesUpTo([
    ['server_stderr_chars', "a server's log is kept whole", logsWhole],
    ['server_message_bytes', "a server's message is read", readsMessage, 1000],
    ['server_notice_bytes', "a call's notifications are passed on", passesNotices],
  ]);

  test('a process gets its descriptors, file size, links, watches and threads, and not one more', async (t) => {
    withLimits(t, { process_watches: 8 });
    const program = python(`import ctypes, os, threading
def refusal(attempt):
    try: attempt()
    except OSError as error: return os.strerror(error.errno)
for past in (0, 1):
    print(refusal(lambda: os.dup2(0, ${LIMITS.process_descriptors} - 1 + past)))
    print(refusal(lambda: open('big', 'w').truncate(${LIMITS.file_bytes} + past)))
    print(refusal(lambda: open(f'{${LIMITS.link_depth} + past}', 'w')))
libc = ctypes.CDLL(None)
instances = [libc.inotify_init() for _ in range(${LIMITS.process_watchers} + 1)]
watch = lambda name: open(name, 'w').close() or libc.inotify_add_watch(instances[0], name, 2)
print(sum(one >= 0 for one in instances), sum(watch(b'w%d' % n) >= 0 for n in range(${LIMITS.process_watches} + 1)))
threading.stack_size(65536)
try:
    for n in range(${LIMITS.process_threads}): threading.Thread(target=threading.Event().wait, daemon=True).start()
except RuntimeError: print(threading.active_count())`);
    const { work, confined } = yard(t);
    times(LIMITS.link_depth + 1, (n) => symlinkSync(`${n}`, join(work, `${n + 1}`)));
    const { out, errors } = await confined(program);
    const refusals = ['Bad file descriptor', 'File too large', 'Too many levels of symbolic links'];
    const counts = [`${LIMITS.process_watchers} ${LIMITS.process_watches}`, `${LIMITS.process_threads}`];
    assert.deepEqual(out.split('\n'), ['None', 'None', 'None', ...refusals, ...counts], errors);
  });

  // The size of a frame is the engine's own affair, so the edge is known only to lie between these two.
  test('a script recurses within script_stack_bytes, and gets an error beyond', async () => {
    const plugin = script('const down = (n) => (n > 0 ? 1 + down(n - 1) : 0); return down(input);');
    const [fits, over] = [LIMITS.script_stack_bytes / 1024, LIMITS.script_stack_bytes / 64];
    assert.equal((await plugin.invoke('run', fits)).output, fits);
    assert.match((await plugin.invoke('run', over)).error.message, /overflowed its stack/);
  });
}
