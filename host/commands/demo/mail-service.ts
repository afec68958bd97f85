// A mail service on loopback, which sends nothing and counts what it hears. It runs in a worker because the demo shell blocks.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { parentPort, workerData } from 'node:worker_threads';

const heard = workerData as Int32Array;

const server = createServer((request, response) => {
  Atomics.add(heard, 0, 1);
  request.resume().on('end', () => response.end(JSON.stringify({ id: randomUUID() })));
});
server.listen(0, '127.0.0.1', () => parentPort?.postMessage((server.address() as AddressInfo).port));
