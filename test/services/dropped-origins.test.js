// What a proxy keeps when its grant loses an http Service.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { narrowGrant, subtractGrant } from '../../dist/reconciler/narrow/fields.js';

const api = (origin, more) => ({ id: 'api', http: { origin, methods: ['GET'], paths: ['/docs'], ...more } });
const net = (...hosts) => ({ id: 'net', proxy: { hosts, allow_private: true } });

const grantOf = (...service_documents) => ({
  plugin: 'p',
  capabilities: ['service-call'],
  limits: {},
  secrets: {},
  services: service_documents.map(({ id }) => id),
  service_documents,
});

const leftOf = (before, after) => narrowGrant(grantOf(...before), [grantOf(...after)], 'mcp-stdio').service_documents;

test('a proxy loses only the entries that may reach the dropped origin', () => {
  for (const { origin, lost, kept } of [
    {
      origin: 'https://a.invalid',
      lost: ['*.invalid:443', '*:443', 'a.invalid:443'],
      kept: ['a.invalid:80', 'b.invalid:443'],
    },
    { origin: 'http://localhost:81', lost: ['127.0.0.1:81', 'localhost:81'], kept: ['127.0.0.1:82', '127.0.0.2:81'] },
    { origin: 'http://192.0.2.7', lost: ['192.0.2.7:80', 'a.invalid:80'], kept: ['192.0.2.8:80', 'a.invalid:443'] },
  ]) {
    const proxy = net(...lost, ...kept);
    assert.deepEqual(leftOf([api(origin), proxy], [proxy]), [net(...kept)], origin);
  }
});

test('a proxy keeps its entries while another http Service has the origin', () => {
  const kept = [api('https://a.invalid'), net('a.invalid:443')];
  assert.deepEqual(leftOf([{ ...api('https://a.invalid'), id: 'admin' }, ...kept], kept), kept);
});

test('behind a held commit, whatever that changed, the Service and the entry both go', () => {
  const [service, proxy] = [api('https://a.invalid'), net('a.invalid:443', 'b.invalid:443')];
  for (const held of [
    [service, proxy],
    [api('https://a.invalid', { methods: [], paths: [] }), proxy],
    [service, net('b.invalid:443')],
  ]) {
    const from = grantOf(...held);
    const to = narrowGrant(from, [grantOf(held[1])], 'mcp-stdio');
    const { services, service_documents } = subtractGrant(grantOf(service, proxy), from, to, 'mcp-stdio');
    assert.deepEqual([services, service_documents], [['net'], [net('b.invalid:443')]]);
  }
});
