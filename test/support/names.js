import dns from 'node:dns/promises';

/** Until the test ends, this process resolves every name to loopback, and asks no name server. Gives the names that it was asked. */
export function loopbackNames(t) {
  const asked = [];
  t.mock.method(dns, 'lookup', async (name) => (asked.push(name), [{ address: '127.0.0.1', family: 4 }]));
  t.mock.method(
    dns,
    'resolveSrv',
    async (name) => (asked.push(name), [{ name: 'db.wild.test', port: 1, priority: 0, weight: 0 }]),
  );
  return asked;
}
