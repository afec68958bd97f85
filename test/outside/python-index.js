// A Python package index on loopback, with wheels of a small MCP server.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { create } from 'tar';
import { atEnd, scratch } from '../support/story.js';

const SERVER = `import json, sys
from importlib.metadata import version
def main():
    for line in sys.stdin:
        message = json.loads(line)
        results = {
            "initialize": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}},
            "tools/list": {"tools": [{"name": "version", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": version(__name__)}]},
        }
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}), flush=True)
`;

const moduleOf = (name) => name.toLowerCase().replaceAll('-', '_');

export async function pythonIndex(t) {
  const [top, published] = [scratch(t), scratch(t)];
  const server = createServer(({ url }, response) => {
    const [, kind, name] = url.split('/');
    if (kind === 'files' && existsSync(join(published, name))) return response.end(readFileSync(join(published, name)));
    const files = readdirSync(published).filter((file) => file.startsWith(`${moduleOf(name)}-`));
    const links = files.map((file) => `<a href="/files/${file}">${file}</a>`);
    response.writeHead(files.length > 0 ? 200 : 404, { 'content-type': 'text/html' }).end(links.join('\n'));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close().closeAllConnections());

  function folderWith(files) {
    const folder = scratch(t);
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
    return folder;
  }

  return {
    env: {
      UV_DEFAULT_INDEX: `http://127.0.0.1:${server.address().port}/simple`,
      UV_CACHE_DIR: top,
      UV_PYTHON_DOWNLOADS: 'never',
    },
    publish(name, version, { requires, script } = {}) {
      const [module, info] = [moduleOf(name), `${moduleOf(name)}-${version}.dist-info`];
      const files = {
        [`${module}.py`]: `${requires ? `import ${moduleOf(requires)}\n` : ''}${SERVER}`,
        [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n${requires ? `Requires-Dist: ${requires}\n` : ''}`,
        [`${info}/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
        ...(script && {
          [`${info}/entry_points.txt`]: `[console_scripts]\nother = ${module}:absent\n${script} = ${module}:main\n`,
        }),
      };
      const record = [...Object.keys(files), `${info}/RECORD`].map((path) => `${path},,\n`).join('');
      const wheel = join(published, `${module}-${version}-py3-none-any.whl`);
      execFileSync('python3', ['-m', 'zipfile', '-c', wheel, `${module}.py`, info], {
        cwd: folderWith({ ...files, [`${info}/RECORD`]: record }),
      });
    },
    /** Building it makes the file whose path this returns. */
    publishSource(name, version) {
      const [root, mark] = [`${moduleOf(name)}-${version}`, join(top, 'built')];
      const cwd = folderWith({
        [`${root}/pyproject.toml`]: '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        [`${root}/backend.py`]: `open(${JSON.stringify(mark)}, "w")`,
      });
      create({ cwd, file: join(published, `${root}.tar.gz`), gzip: true, sync: true }, [root]);
      return mark;
    },
  };
}
