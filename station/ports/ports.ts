// All that the kernel needs from outside.
import type { SecretSource } from '../../schemas/documents.js';
import type { CredentialPorts, Secret } from './credentials.js';
import type { Directories, LiveFolders } from './folders.js';
import type { Remotes, Servers } from './mcp.js';
import type { Runtimes } from './runtime.js';
import type { Services } from './services.js';

/** What it takes to run a plugin. None of it holds a secret, or reaches outside the machine. */
export interface ExecutionPorts {
  runtimes: Runtimes;
  directories: Directories;
  servers: Servers;
}

export interface Ports extends ExecutionPorts {
  services: Services;
  /** A disposable station has none of these three. */
  liveFolders?: LiveFolders;
  remotes?: Remotes;
  credentials?: CredentialPorts;
  /** Reads the secret afresh, and throws if it is missing. */
  readSecret: (source: SecretSource) => Promise<Secret>;
}
