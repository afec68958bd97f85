// The channel between the station and a launcher: JSON packets on a socket pair, each with an optional descriptor.
import type { Confinement } from '../../station/ports/sandbox.js';
import { attempt, call, SOCK_SEQPACKET, socketPair, SOL_SOCKET, words } from './linux.js';

/** The channel's descriptor number in the launcher. */
export const CHANNEL = 3;

export interface LaunchRequest extends Pick<Confinement, 'argv' | 'env' | 'limits'> {
  cwd: string;
  /** The paths that Landlock gives, by the access that it gives. */
  paths: Record<'run' | 'read' | 'write', string[]>;
  file_bytes: number;
  network: boolean;
  brokered: boolean;
}

/** `confined` carries the seccomp listener. If the channel then closes, the program has started. */
export type LauncherMessage = { confined: true } | { step: string; reason: string } | { exec_errno: number };

const SCM_RIGHTS = 1n;
const [MSG_NOSIGNAL, MSG_CMSG_CLOEXEC] = [0x4000, 0x40000000];
/** More than a socket's default buffer, so no packet that was sent is cut short. */
const inbox = Buffer.allocUnsafeSlow(256 * 1024);

const header = (data: Buffer, rights?: Buffer): Buffer =>
  words(0, 0, words(data, data.length), 1, rights ?? 0, rights?.length ?? 0, 0);

export const openChannel = (): [number, number] => socketPair(SOCK_SEQPACKET);

export function send(channel: number, message: LaunchRequest | LauncherMessage, descriptor?: number): void {
  const rights = descriptor === undefined ? undefined : words(20, BigInt(SOL_SOCKET) | (SCM_RIGHTS << 32n), descriptor);
  call('sendmsg', channel, header(Buffer.from(JSON.stringify(message)), rights), MSG_NOSIGNAL);
}

/** Blocks for one packet. Returns undefined when the other end has closed. */
export function receive<Message>(channel: number): { message: Message; descriptor?: number } | undefined {
  const rights = words(0, 0, -1);
  const take = [channel, header(inbox, rights), MSG_CMSG_CLOEXEC];
  // If the peer exited with a packet unread, one ECONNRESET comes before its remaining messages, so retry once.
  const first = attempt('recvmsg', ...take);
  const size = first < 0 ? call('recvmsg', ...take) : first;
  if (size === 0) return undefined;
  const descriptor = rights.readInt32LE(16);
  return { message: JSON.parse(inbox.toString('utf8', 0, size)) as Message, ...(descriptor >= 0 && { descriptor }) };
}
