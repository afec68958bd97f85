// Native plugins for tests.
import { readdirSync, readFileSync } from 'node:fs';

export const describing = (...names) => JSON.stringify({ api_version: 1, commands: names.map((name) => ({ name })) });

/** Its `ID.run` runs the Python that it is given, and answers with the variable `out`. */
export function pythonPlugin(repo, id, fields = {}) {
  const code = `#!/usr/bin/env python3
import json, os, sys, time
if sys.argv[1] == 'describe':
    print(${JSON.stringify(describing(`${id}.run`))})
else:
    out = None
    try:
        exec(json.loads(input()))
    except OSError as error:
        out = os.strerror(error.errno)
    print(json.dumps({'output': out}))
`;
  return repo.plugin(id, '1', { runtime: 'native-process', commands: [`${id}.run`], code, ...fields });
}

/** The ids of the live processes whose command line holds `text`. */
export function processesWith(text) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(text);
    } catch {
      return false;
    }
  });
}
