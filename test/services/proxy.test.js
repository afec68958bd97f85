import assert from 'node:assert/strict';
import { connect } from 'node:tls';
import { Duplex } from 'node:stream';
import { test } from 'node:test';
import fc from 'fast-check';
import { isPublic } from '../../dist/adapters/services/proxy-address.js';
import { proxyService } from '../../dist/adapters/services/proxy.js';
import { serverNames } from '../../dist/adapters/services/tls-server-name.js';
import { narrowService } from '../../dist/schemas/allowances.js';
import { permitFor } from '../../dist/schemas/hosts.js';

test('an entry covers its own name and port, and a wildcard only the names below it', () => {
  const hosts = ['API.example.com', '*.wild.example:8443', '[0:0::1]:5432', '*.1'];
  const permitted = (listed, host, port) => permitFor(new Map([['s', { hosts: listed }]]), host, port) !== undefined;
  for (const target of [['api.example.com', 443], ['a.b.wild.example', 8443], ['a.wild.example'], ['[::1]', 5432]])
    assert.ok(permitted(hosts, ...target), String(target));
  const others = [['api.example.com', 80], ['x.api.example.com'], ['wild.example'], ['notwild.example'], ['127.0.0.1']];
  for (const target of others) assert.ok(!permitted(hosts, ...target), String(target));
  assert.deepEqual([permitted(['*'], 'any.example', 443), permitted(['*'], 'any.example', 22)], [true, false]);
});

test('a wide entry narrows at once to the names that it covered, and a narrow one never widens', () => {
  const narrowed = (from, to) => narrowService({ proxy: { hosts: from } }, [{ proxy: { hosts: to } }]).proxy.hosts;
  assert.deepEqual(narrowed(['*:443'], ['*.a.example:443', 'b.example:80']), ['*.a.example:443']);
  assert.deepEqual(narrowed(['*.a.example:443'], ['x.a.example:443', 'a.example:443']), ['x.a.example:443']);
  assert.deepEqual(narrowed(['x.a.example:443'], ['*:443']), ['x.a.example:443']);
});

test('the name in a TLS hello is found however the hello is cut into records and chunks', async () => {
  const record = await new Promise((write) =>
    connect({ servername: 'Api.Example', socket: new Duplex({ read() {}, write }) }),
  );
  const framed = (bytes) => Buffer.concat([Buffer.from([22, 3, 1, bytes.length >> 8, bytes.length & 255]), bytes]);
  const cutAt = fc.integer({ min: 1, max: record.length - 6 });
  const property = fc.property(cutAt, cutAt, (split, prefix) => {
    const whole = Buffer.concat([framed(record.subarray(5, 5 + split)), framed(record.subarray(5 + split))]);
    assert.deepEqual([serverNames(whole), serverNames(whole.subarray(0, prefix))], [['api.example'], undefined]);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
  assert.deepEqual(serverNames(Buffer.from('GET / HTTP/1.1')), []);
  assert.throws(() => serverNames(framed(Buffer.from([1, 0, 0, 1, 0]))), RangeError);
});

test('addresses are classed without connecting to them', () => {
  const special = `0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.0.1 172.16.0.0 172.31.255.255 192.168.1.1 198.19.0.1
    224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:7f00:1 64:ff9b::a00:1 64:ff9b:1::1 2001::1
    2002:a00:1:: fc00::1 fd12::1 fe80::1 fec0::1 ff02::1 nonsense`;
  const routed = '1.2.3.4 100.128.0.0 172.15.255.255 172.32.0.0 ::ffff:1.2.3.4 64:ff9b::102:304 2600::1';
  assert.deepEqual(special.split(/\s+/).filter(isPublic), []);
  assert.deepEqual(routed.split(' ').filter(isPublic), routed.split(' '));
});

test('a proxy takes no host call', async () => {
  await assert.rejects(
    proxyService().call({}, {}, { name: 'web' }),
    ({ problem }) => problem.code === 'request_invalid',
  );
});
