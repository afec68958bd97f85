// A tool gate. It blocks a call that names a protected path, or makes it wait for approval.
// It sees only a call's input, so it is a guard rail: a tool that picks its own paths goes past it.
export function describe() {
  return { api_version: 1, commands: [{ name: 'resolve' }, { name: 'protect-paths.gate' }] };
}

function resolve({ block = [], approve = [], ...others }) {
  const isList = (value) => Array.isArray(value) && value.every((item) => typeof item === 'string');
  if (!isList(block) || !isList(approve) || Object.keys(others).length > 0) throw new Error('it takes block and approve, each a list of paths');
  return { tool_gates: [{ command: 'protect-paths.gate' }] };
}

/** `/a/b/` for any spelling of a/b. */
function normal(path) {
  const parts = [];
  for (const part of path.toLowerCase().split(/[/\\]/)) {
    if (part === '..') parts.pop();
    else if (part !== '' && part !== '.') parts.push(part);
  }
  return `/${parts.join('/')}/`;
}

/** The path of a resource's URI. An escape outside ASCII that is not UTF-8 stays as it is. */
function pathOfUri(uri) {
  return uri.replace(/[?#].*/s, '').replace(/%[0-7][\da-f]|(%[89a-f][\da-f])+/gi, (escaped) => {
    try {
      return decodeURIComponent(escaped);
    } catch {
      return escaped;
    }
  });
}

/** The texts under any key that sounds like a path, and the paths of URIs. */
function pathsIn(value, key = '') {
  if (typeof value === 'string' && /uris?$/i.test(key)) return [{ key, path: value }, { key, path: pathOfUri(value) }];
  if (typeof value === 'string') return /path|file|dir|source|destination/i.test(key) ? [{ key, path: value }] : [];
  return Object.entries(value ?? {}).flatMap(([name, member]) => pathsIn(member, Array.isArray(value) ? key : name));
}

/** To move a folder is to move all that it holds, so the two ends of a move also count when they lie above a protected path. */
function touches({ key, path }, protectedPath) {
  if (normal(path).includes(normal(protectedPath))) return true;
  const parts = normal(protectedPath).split('/').slice(1, -1);
  return /source|destination/i.test(key) && parts.some((_, at) => normal(path).endsWith(normal(parts.slice(0, at + 1).join('/'))));
}

export function invoke(command, request) {
  if (command === 'resolve') return resolve(request);
  const { block = [], approve = [] } = request.config;
  for (const [decision, protectedPaths] of Object.entries({ block, wait: approve })) {
    const found = pathsIn(request.input).find((named) => protectedPaths.some((one) => touches(named, one)));
    if (found !== undefined) return { decision, reason: `${found.path.slice(0, 200)} is protected` };
  }
  return { decision: 'allow' };
}
