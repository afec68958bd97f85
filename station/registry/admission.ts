// The part of admission (K1) that documents decide. The part that needs the artifact is in describe.ts.
import type { Capability, Grant, Manifest, RuntimeName } from '../../schemas/documents.js';
import { problem, type Problem } from '../../schemas/errors.js';

const IMPLEMENTED: readonly RuntimeName[] = ['wasm-component', 'javascript', 'native-process', 'mcp-stdio', 'mcp-http'];

export function label({ id, version }: { id: string; version: string }): string {
  return `${id} ${version}`;
}

/** What the manifest requests and the grant does not give. */
export function ungranted(manifest: Manifest, grant: Grant): Capability[] {
  return manifest.capabilities.filter((capability) => !grant.capabilities.includes(capability));
}

export function runtimeProblem(pinned: { id: string; version: string; runtime: RuntimeName }): Problem | undefined {
  if (IMPLEMENTED.includes(pinned.runtime)) return undefined;
  return problem(
    'runtime_unsupported',
    `${label(pinned)} needs the runtime ${pinned.runtime}, which Stationmaster does not have`,
  );
}

export function grantProblem(manifest: Manifest, grant: Grant | null): Problem | undefined {
  if (!grant) return problem('grant_missing', `${label(manifest)} has no grant`);
  if (manifest.url !== undefined && manifest.url !== grant.remote?.url)
    return problem(
      'grant_too_narrow',
      `${label(manifest)} is at ${manifest.url}, which its grant does not name as remote.url`,
    );
  // K11. The secrets of such a grant are for that address, and a local plugin would hold them.
  if (manifest.url === undefined && grant.remote)
    return problem(
      'grant_too_narrow',
      `${label(manifest)} is no remote server, but its grant is for ${grant.remote.url}`,
    );
  const missing = ungranted(manifest, grant);
  if (missing.length === 0) return undefined;
  return problem(
    'grant_too_narrow',
    `${label(manifest)} requests ${missing.join(' and ')}, which its grant does not give`,
  );
}
