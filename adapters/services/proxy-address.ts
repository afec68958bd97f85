// Tells public internet addresses from the rest, following IANA's registries of special-purpose addresses.
import { BlockList, isIPv4 } from 'node:net';

const SPECIAL_V4 = `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
  192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3`.split(/\s+/);
/** Azure's host agent has a public address, but runs on the VM's own host. */
const CLOUD_V4 = ['168.63.129.16/32'];
/** Protocol assignments with Teredo, 6to4, and documentation. */
const SPECIAL_V6 = ['2001::/23', '2002::/16', '2001:db8::/32', '3fff::/20'];
/** Global unicast, then the two prefixes that stand for an IPv4 address: mapped, and NAT64. */
const ROUTED_V6 = ['2000::/3', '::ffff:0:0/96', '64:ff9b::/96'];

function listOf(subnets: string[]): BlockList {
  const list = new BlockList();
  for (const [network = '', bits] of subnets.map((subnet) => subnet.split('/'))) {
    list.addSubnet(network, Number(bits), isIPv4(network) ? 'ipv4' : 'ipv6');
    // BlockList applies an IPv4 rule to mapped addresses by itself, but not to translated ones.
    if (isIPv4(network)) list.addSubnet(`64:ff9b::${network}`, 96 + Number(bits), 'ipv6');
  }
  return list;
}

const special = listOf([...SPECIAL_V4, ...CLOUD_V4, ...SPECIAL_V6]);
const routed = listOf(ROUTED_V6);

export function isPublic(address: string): boolean {
  if (isIPv4(address)) return !special.check(address, 'ipv4');
  return routed.check(address, 'ipv6') && !special.check(address, 'ipv6');
}
