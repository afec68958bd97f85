// The names that one process has looked up. The addresses that it was given tell which host it then connects to.
import dns from 'node:dns/promises';
import { isIPv4 } from 'node:net';
import { LRUCache } from 'lru-cache';
import { LIMITS } from '../../schemas/limits.js';
import { growingTo } from '../../schemas/lru.js';
import { Mutex } from '../../schemas/semaphore.js';
import type { DnsRecord } from '../../station/ports/network.js';

const LOOPBACK = ['127.0.0.1', '::1'];

export class Names {
  readonly #addresses = new LRUCache<string, { addresses: string[]; at: number }>(growingTo(LIMITS.process_names));
  readonly #placeholders = new LRUCache<string, string>(growingTo(LIMITS.process_names));
  #placeholdersMade = 0;
  /** Look-ups share a few threads with the station's own file work, so each process makes one at a time. */
  readonly #lookups = new Mutex();

  /** A name that has IPv4 addresses gets only those, since the station may have no route for IPv6. */
  addresses(name: string): Promise<string[]> {
    return this.#lookups.run(async () => {
      const known = this.#addresses.get(name);
      if (known && performance.now() - known.at < LIMITS.lookup_ttl_ms) return known.addresses;
      const found = (await dns.lookup(name, { all: true })).map(({ address }) => address);
      const fresh = found.some(isIPv4) ? found.filter(isIPv4) : found;
      // A client may keep an address for longer than it was told to.
      const addresses = [...new Set([...fresh, ...(known?.addresses ?? [])])].slice(0, LIMITS.name_addresses);
      this.#addresses.set(name, { addresses, at: performance.now() });
      return addresses;
    });
  }

  /** The placeholder that a name has been given, if any. */
  placeholder(name: string): string | undefined {
    return this.#placeholders.get(name);
  }

  /** An address for a name that only the machine's proxy can resolve. It is from 198.18.0.0/16, where no public host lies. */
  addPlaceholder(name: string): string {
    const number = ++this.#placeholdersMade;
    const address = this.placeholder(name) ?? `198.18.${(number >> 8) & 255}.${number & 255}`;
    this.#placeholders.set(name, address);
    return address;
  }

  /** The name that `address` is the placeholder of, if any. */
  withPlaceholder(address: string): string | undefined {
    return [...this.#placeholders.entries()].find(([, given]) => given === address)?.[0];
  }

  /** Database drivers find their servers by these. */
  records(name: string, type: 'SRV' | 'TXT'): Promise<DnsRecord[]> {
    return this.#lookups.run(async (): Promise<DnsRecord[]> => {
      if (type === 'TXT') return dns.resolveTxt(name);
      return (await dns.resolveSrv(name)).map(({ name: target, ...rest }) => ({ ...rest, target }));
    });
  }

  /** The names that have the address, latest first, each with all of its addresses. No client looks up `localhost`. */
  having(address: string): { name: string; addresses: string[] }[] {
    const known = [...this.#addresses.entries()].map(([name, { addresses }]) => ({ name, addresses }));
    return [...known, { name: 'localhost', addresses: LOOPBACK }].filter(({ addresses }) =>
      addresses.includes(address),
    );
  }
}
