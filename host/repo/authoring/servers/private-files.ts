// The files in a user's folder that hold keys or a client's config, and so must not enter a repo that others read.
import { lstatSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';

const PRIVATE_NAME =
  /^(\.(cursor|vscode|claude|codex|ssh|aws|envrc|netrc|git-credentials|pypirc|claude\.json)|\.?mcp\.json|claude_desktop_config\.json|(secrets?|credentials|token)\.(json|ya?ml|toml|ini|txt))$|\.(p12|pfx|env|tfvars|tfstate)$/i;

/** In PEM, or within JSON. Code that only names the header has no key after it. */
const PRIVATE_KEY = /PRIVATE KEY-----(\\[rn]|\s)+([A-Za-z\d+/]{40}|Proc-Type)/;
const KEY_FILE_BYTES = 32 * 1024;

/** What was installed from a registry is public, and its tests' keys are no one's. */
export function isPrivateFile(path: string): boolean {
  if (/\/(node_modules|site-packages)\//.test(path)) return false;
  if (PRIVATE_NAME.test(basename(path))) return true;
  const stats = lstatSync(path);
  return stats.isFile() && stats.size <= KEY_FILE_BYTES && PRIVATE_KEY.test(readFileSync(path, 'latin1'));
}
