// The kernel's ports, filled with the real adapters. Opening them starts nothing.
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onDisk } from '../adapters/git/directory.js';
import { credentialFiles } from '../adapters/credential-files.js';
import { workDirectories } from '../adapters/directories/work.js';
import { mcpServers } from '../adapters/runtimes/mcp/servers.js';
import { nativeRuntime } from '../adapters/runtimes/native/runtime.js';
import { openWasmRuntimes } from '../adapters/runtimes/sandboxed.js';
import { PROCESS_ENV } from '../adapters/sandbox/environment.js';
import { openSandbox } from '../adapters/sandbox/sandbox.js';
import { acpService } from '../adapters/services/acp.js';
import { asServerSecret, serverSecretOf } from '../adapters/services/http-credential.js';
import { httpService } from '../adapters/services/http.js';
import { modelService } from '../adapters/services/model.js';
import { proxyService } from '../adapters/services/proxy.js';
import { toolchainService } from '../adapters/services/toolchain.js';
import type { Remotes } from '../station/ports/mcp.js';
import type { Ports } from '../station/ports/ports.js';
import type { Reserve } from './home/reserve.js';

export interface OpenPorts extends Ports {
  close(): Promise<void>;
}

/** The client library takes a while to load, so it waits until a remote server is used. */
export const remotes: Remotes = {
  connect: async (start) => new (await import('../adapters/runtimes/mcp/remote-client.js')).HttpClient(start),
};

/** `directory` is private to the caller. With `longLived`, sandbox launchers are started before they are needed. */
export function openPorts(directory: string, longLived: boolean, reserve?: Reserve): OpenPorts {
  const wasm = openWasmRuntimes();
  const directories = workDirectories(join(directory, 'work'));
  const sandbox = openSandbox(directories, { prestart: longLived });
  const servers = mcpServers(sandbox, join(directory, 'cache', 'servers'));
  return {
    runtimes: { ...wasm.runtimes, 'native-process': nativeRuntime(sandbox, join(directory, 'cache', 'programs')) },
    services: {
      http: httpService(),
      model: modelService(),
      acp: acpService(sandbox, directories, PROCESS_ENV, serverSecretOf),
      proxy: proxyService(),
      toolchain: toolchainService(sandbox, PROCESS_ENV),
    },
    directories,
    servers,
    remotes,
    credentials: {
      files: credentialFiles(join(directory, 'credentials'), (write) =>
        reserve ? reserve.spendOnSync(write) : write(),
      ),
      secretOf: asServerSecret,
      refresh: async (...asked) => (await import('../adapters/oauth/remote-server.js')).refresh(...asked),
    },
    readSecret: serverSecretOf,
    async close() {
      await servers.close();
      await Promise.all([wasm.close(), sandbox.close()]);
    },
  };
}

/** Opens ports in a temporary directory, for commands that run without a home. */
export async function withPorts<Result>(work: (ports: Ports) => Promise<Result>): Promise<Result> {
  const directory = onDisk(() => mkdtempSync(join(tmpdir(), 'station-')));
  const ports = openPorts(directory, false);
  try {
    return await work(ports);
  } finally {
    await ports.close();
    await ports.directories.remove(directory);
  }
}
