// The `mcp-http` runtime: a session with an MCP server that runs elsewhere.
import { LIMITS } from '../../../schemas/limits.js';
import type { RemoteClient, RemoteStart } from '../../../station/ports/mcp.js';
import { LinkedClient } from './client.js';
import { HttpLink } from './http-link.js';

export class HttpClient extends LinkedClient<HttpLink> implements RemoteClient {
  constructor(start: RemoteStart) {
    // A remote server can change without announcing it.
    const options = { features: start.features, roots: () => [], folders: {}, listing_ms: LIMITS.remote_listing_ms };
    super(new HttpLink(start), options);
  }

  wasForgotten(): boolean {
    return this.link.forgotten;
  }

  end(): Promise<void> {
    return this.link.close();
  }
}
