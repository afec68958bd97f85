// Answers the DNS queries that a process sends on one socket. No packet leaves the station.
import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import dns, { type Answer } from 'dns-packet';
import { LIMITS } from '../../schemas/limits.js';
import type { Network } from '../../station/ports/network.js';
import { orUndefined } from '../fallible.js';
import { attempt, whenReadable } from './linux.js';

const [MSG_DONTWAIT, MSG_NOSIGNAL] = [0x40, 0x4000];
const [PACKET_BYTES, NO_SUCH_NAME] = [512, 3];

async function replyTo(packet: Buffer, network: Network): Promise<Buffer | undefined> {
  const { id, questions: [question] = [] } = orUndefined(() => dns.decode(packet)) ?? {};
  if (!question) return undefined;
  const { name, type } = question;
  const records = await network.lookup(name.toLowerCase(), type);
  const flags = dns.RECURSION_DESIRED | dns.RECURSION_AVAILABLE | (records ? 0 : NO_SUCH_NAME);
  const answers = (records ?? []).map((data) => ({ name, type, ttl: LIMITS.lookup_ttl_ms / 1000, data }) as Answer);
  const reply = { type: 'response' as const, id, flags, questions: [question], answers };
  // A client asks again over TCP if it is told that there is more, and some of a name's addresses will do.
  while (answers.length > 1 && dns.encodingLength(reply) > PACKET_BYTES) answers.pop();
  return dns.encode(reply);
}

/** Takes over the station's end of a socket pair, and returns the function that closes it. Queries are answered in turn. */
export function serveDns(socket: number, network: Network, onClose: () => void): () => void {
  let open = true;
  let watch = whenReadable(socket, take);

  function close(): void {
    if (!open) return;
    open = false;
    watch.close();
    closeSync(socket);
    onClose();
  }

  function take(): void {
    const packet = Buffer.alloc(PACKET_BYTES);
    const size = attempt('recvfrom', socket, packet, packet.length, MSG_DONTWAIT);
    if (size === -constants.errno.EAGAIN) return;
    if (size <= 0) return close();
    watch.close();
    replyTo(packet.subarray(0, size), network).then((reply) => {
      if (!open) return;
      if (reply) attempt('sendto', socket, reply, reply.length, MSG_DONTWAIT | MSG_NOSIGNAL);
      watch = whenReadable(socket, take);
    }, close);
  }
  return close;
}
