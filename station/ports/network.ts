// What a confined process has in place of a network.
import type { Duplex } from 'node:stream';
import type { ProxyService } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { Permit } from '../../schemas/hosts.js';
import type { RequestHead } from '../../schemas/http-rules.js';

export interface Endpoint {
  address: string;
  port: number;
}

/** An address, the texts of a TXT record, or an SRV record. */
export type DnsRecord = string | string[] | { priority: number; weight: number; port: number; target: string };

/** What a confined process meets in place of a network. No method throws or rejects. */
export interface Network {
  /** The records of one DNS type. Undefined if the process is to be told that there is no such name. */
  lookup(name: string, type: string): Promise<DnsRecord[] | undefined>;
  /** Takes the far end of a TCP socket, or gives false to refuse the connection. */
  connect(to: Endpoint, socket: Duplex): boolean;
  /** Hears that the process tried to use UDP for anything but DNS. */
  refuseDatagrams(to: Endpoint): void;
}

export interface StreamedRequest extends RequestHead {
  body: AsyncIterable<Buffer> | undefined;
}

export interface StreamedAnswer {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string | string[]>;
  body: AsyncIterable<Buffer> | Iterable<Buffer>;
}

/** The origins for which the station answers a process's HTTP requests itself. */
export interface Origins {
  all: string[];
  /** `closed` aborts when the process has had the whole answer, or has hung up. */
  answer(origin: string, request: StreamedRequest, closed: AbortSignal): Promise<StreamedAnswer>;
}

/** The account of one open connection. */
export interface Tunnel {
  /** Counts bytes that passed in either direction. */
  carried(bytes: number): void;
  closed(failure: Problem | undefined): void;
}

/** What a process may reach, and who is told of what it tries. No method throws. */
export interface NetworkPolicy {
  /** The proxy Services that the process may use at this moment, by name. */
  proxies(): Map<string, ProxyService>;
  /** `target` is the attempt in a few words, such as `DNS example.com`. */
  refused(target: string, why: Problem): void;
  /** Asked before a connection is opened. Undefined refuses it after all. */
  open(permit: Permit, close: () => void): Tunnel | undefined;
}
