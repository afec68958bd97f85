import { atEnd } from './story.js';

/** Sets some of this process's environment variables until the test ends. */
export function withVariables(t, variables) {
  const before = Object.entries(process.env).filter(([name]) => name in variables);
  Object.assign(process.env, variables);
  atEnd(t, () => {
    for (const name of Object.keys(variables)) delete process.env[name];
    Object.assign(process.env, Object.fromEntries(before));
  });
}
