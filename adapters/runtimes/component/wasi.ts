// WASI 0.2 stubs, for components whose toolchain imports it. Clocks and randomness work; all else is empty or denied.
import { randomBytes } from 'node:crypto';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';

function refuseConstruction(): never {
  throw new WebAssembly.RuntimeError('it tried to construct a resource that only the host can make');
}

/**
 * A resource type in jco's form, whose constructor and static functions all call `refuse`. A component chooses which
 * method names jco calls, so nothing is inherited: `constructor` would lead to Function.
 */
export function resource(refuse: () => never = refuseConstruction, statics: string[] = []): { prototype: object } {
  const type = function (): never {
    return refuse();
  };
  Object.assign(type, { prototype: { __proto__: null } }, Object.fromEntries(statics.map((name) => [name, refuse])));
  Object.setPrototypeOf(type, null);
  return type;
}

const IoError = resource();
const Pollable = resource();
const InputStream = resource();
const OutputStream = resource();
const Network = resource();

const HTTP_RESOURCES = [
  'Fields',
  'FutureIncomingResponse',
  'FutureTrailers',
  'IncomingBody',
  'IncomingRequest',
  'IncomingResponse',
  'OutgoingBody',
  'OutgoingRequest',
  'OutgoingResponse',
  'RequestOptions',
  'ResponseOutparam',
];

const NEVER_SIGNALLED = new Int32Array(new SharedArrayBuffer(4));
const NANOS_PER_MS = 1_000_000;

interface Timer {
  /** On the monotonic clock. The key is not kebab-case, so no import can name it. */
  $due: bigint;
}

const nothing = (): undefined => undefined;
const closed = (): object => ({ tag: 'err', val: { tag: 'closed' } });
const denied = (): object => ({ tag: 'err', val: 'access-denied' });

/** One call's WASI state. Import types are not checked, so a wrong type must cause nothing worse than a trap. */
export class StubWasi {
  /** Why the host trapped the plugin, if it did. */
  stopped: StationError | undefined;
  /** The tail of stdout and stderr. */
  #output = Buffer.alloc(0);
  readonly #started = process.hrtime.bigint();
  #handles = 0;

  /** The interfaces, keyed by name without a version, as jco looks them up. */
  interfaces(): Record<string, object> {
    return { ...this.#cli(), ...this.#clocks(), ...this.#random(), ...this.#outside() };
  }

  #cli(): Record<string, object> {
    const subscribe = (): object => this.#timer(0n);
    const write = (bytes: Uint8Array): void => {
      const kept = -LIMITS.component_output_bytes;
      this.#output = Buffer.concat([this.#output, bytes.subarray(kept)]).subarray(kept);
    };
    const input = { read: closed, blockingRead: closed, skip: closed, blockingSkip: closed, subscribe };
    const output = {
      checkWrite: () => BigInt(LIMITS.output_bytes),
      write,
      blockingWriteAndFlush: write,
      writeZeroes: nothing,
      blockingWriteZeroesAndFlush: nothing,
      flush: nothing,
      blockingFlush: nothing,
      splice: closed,
      blockingSplice: closed,
      subscribe,
    };
    const getOutput = (): object => this.#open(OutputStream, output);
    const exit = (): never => this.#stop(this.crash('it called exit'));
    return {
      'wasi:io/error': { Error: IoError },
      'wasi:io/streams': { InputStream, OutputStream },
      'wasi:cli/environment': { getEnvironment: () => [], getArguments: () => [], initialCwd: nothing },
      'wasi:cli/exit': { exit, exitWithCode: exit },
      'wasi:cli/stdin': { getStdin: () => this.#open(InputStream, input) },
      'wasi:cli/stdout': { getStdout: getOutput },
      'wasi:cli/stderr': { getStderr: getOutput },
      'wasi:cli/terminal-input': { TerminalInput: resource() },
      'wasi:cli/terminal-output': { TerminalOutput: resource() },
      'wasi:cli/terminal-stdin': { getTerminalStdin: nothing },
      'wasi:cli/terminal-stdout': { getTerminalStdout: nothing },
      'wasi:cli/terminal-stderr': { getTerminalStderr: nothing },
    };
  }

  #clocks(): Record<string, object> {
    return {
      'wasi:io/poll': { Pollable, poll: (timers: Timer[]) => this.#poll(timers) },
      'wasi:clocks/monotonic-clock': {
        now: () => this.#now(),
        resolution: () => 1n,
        subscribeInstant: (due: bigint) => this.#timer(due),
        subscribeDuration: (nanos: bigint) => this.#timer(this.#now() + nanos),
      },
      'wasi:clocks/wall-clock': {
        now() {
          const ms = Date.now();
          return { seconds: BigInt(Math.floor(ms / 1000)), nanoseconds: (ms % 1000) * NANOS_PER_MS };
        },
        resolution: () => ({ seconds: 0n, nanoseconds: NANOS_PER_MS }),
      },
    };
  }

  #random(): Record<string, object> {
    const bytes = (length: bigint): Uint8Array =>
      length > LIMITS.component_random_bytes
        ? this.#stop(this.crash(`it asked for more than ${LIMITS.component_random_bytes} random bytes at once`))
        : randomBytes(Number(length));
    const u64 = (): bigint => randomBytes(8).readBigUInt64LE();
    return {
      'wasi:random/random': { getRandomBytes: bytes, getRandomU64: u64 },
      'wasi:random/insecure': { getInsecureRandomBytes: bytes, getInsecureRandomU64: u64 },
      // It seeds hash tables. A fixed one keeps their fuel the same from call to call.
      'wasi:random/insecure-seed': { insecureSeed: () => [1n, 2n] },
    };
  }

  /** No descriptor or socket is ever given out, so their types need no methods. */
  #outside(): Record<string, object> {
    const hint = 'call an http service instead: see docs/reference/services.md';
    const http = (): never =>
      this.#stop(new StationError('capability_denied', 'the plugin used wasi:http, which is not available', { hint }));
    const HttpResource = resource(http, ['fromList', 'finish', 'set']);
    return {
      'wasi:filesystem/preopens': { getDirectories: () => [] },
      'wasi:filesystem/types': {
        Descriptor: resource(),
        DirectoryEntryStream: resource(),
        filesystemErrorCode: nothing,
      },
      'wasi:sockets/network': { Network, networkErrorCode: nothing },
      'wasi:sockets/instance-network': { instanceNetwork: () => this.#open(Network, {}) },
      'wasi:sockets/ip-name-lookup': { ResolveAddressStream: resource(), resolveAddresses: denied },
      'wasi:sockets/tcp': { TcpSocket: resource() },
      'wasi:sockets/tcp-create-socket': { createTcpSocket: denied },
      'wasi:sockets/udp': {
        UdpSocket: resource(),
        IncomingDatagramStream: resource(),
        OutgoingDatagramStream: resource(),
      },
      'wasi:sockets/udp-create-socket': { createUdpSocket: denied },
      // jco componentize imports these two by default, whether or not the code calls fetch.
      'wasi:http/outgoing-handler': { handle: http },
      'wasi:http/types': {
        ...Object.fromEntries(HTTP_RESOURCES.map((name) => [name, HttpResource])),
        httpErrorCode: nothing,
      },
    };
  }

  /** The error for a crash. It includes the plugin's last output, which usually gives the cause. */
  crash(reason: string): StationError {
    const tail = this.#output.toString().trim();
    const output = tail && `; its output ended: ${tail}`;
    return new StationError('plugin_trapped', `the plugin crashed: ${reason}${output}`);
  }

  /** Traps with a RuntimeError, because jco may pass any other error to the plugin as a result. */
  #stop(reason: StationError): never {
    this.stopped ??= reason;
    throw new WebAssembly.RuntimeError(reason.message);
  }

  /** Handles live in the host's heap, where the meter cannot see them, so they have a limit of their own. */
  #open(type: { prototype: object }, members: object): object {
    const most = LIMITS.component_handles;
    if (++this.#handles > most)
      this.#stop(new StationError('memory_exhausted', `the call held more than ${most} WASI handles`));
    return { __proto__: type.prototype, ...members, [Symbol.dispose]: () => this.#handles-- };
  }

  #now(): bigint {
    return process.hrtime.bigint() - this.#started;
  }

  #timer($due: bigint): object {
    return this.#open(Pollable, {
      $due,
      ready: () => this.#now() >= $due,
      block: () => this.#sleepUntil($due),
    });
  }

  #poll(timers: Timer[]): Uint32Array {
    if (timers.length === 0) this.#stop(this.crash('it polled an empty list'));
    this.#sleepUntil(timers.map(({ $due }) => $due).reduce((first, due) => (due < first ? due : first)));
    const now = this.#now();
    return Uint32Array.from(timers.flatMap(({ $due }, index) => ($due <= now ? [index] : [])));
  }

  /** The sleep needs no limit: the worker is terminated at the call's deadline. */
  #sleepUntil(due: bigint): void {
    while (this.#now() < due) Atomics.wait(NEVER_SIGNALLED, 0, 0, Number(due - this.#now()) / NANOS_PER_MS);
  }
}

const STUBBED = new Set(Object.keys(new StubWasi().interfaces()));

/** Whether a versioned import name is one of the stubbed interfaces. */
export function isStubbed(name: string): boolean {
  return STUBBED.has(/^(.*)@0\.2\.\d+$/.exec(name)?.[1] ?? '');
}
