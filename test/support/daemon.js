// A real `station serve`, and a receiver for its notifications.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { CACHED, cli, start } from './cli.js';
import { atEnd, eventually, story } from './story.js';

const HURRY = new URL('../daemon/hurry.js', import.meta.url).href;
const YEARLY = '0 0 29 2 *';

/** Serves the home of a TestStation, once its first pass is over. It polls every `poll_ms`; with 0, as `words` say. */
export async function serve(t, station, { words = [], env, cwd, poll_ms = 150, limits } = {}) {
  await station.stop();
  const home = station.home.directory;
  const { child, seen, done } = start(['serve', '--listen', '0', '--schedule', YEARLY, ...words], {
    home,
    cwd,
    // The cached program has it built in.
    node: CACHED ? [] : ['--import', HURRY],
    env: { ...env, HURRY: JSON.stringify({ poll_ms, limits: { asked_pass_gap_ms: 20, ...limits } }) },
  });
  atEnd(t, () => (child.kill('SIGKILL'), done));
  const log = () =>
    seen.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const { address } = await eventually(() => {
    if (child.exitCode !== null) throw new Error(seen.stderr);
    return log()[0];
  });

  const daemon = {
    child,
    seen,
    done,
    log,
    address,
    get: (path) => fetch(address + path),
    /** The sum of the series that start with `station_${name}`. */
    async metric(name) {
      const lines = (await (await daemon.get('/metrics')).text()).split('\n');
      const series = lines.filter((line) => line.startsWith(`station_${name}`));
      return series.reduce((sum, line) => sum + Number(line.split(' ')[1]), 0);
    },
    /** Waits for this many more polls with this result. */
    async polls(count, result = 'idle') {
      const read = () => daemon.metric(`polls_total{result="${result}"}`);
      const wanted = (await read()) + count;
      await eventually(async () => (await read()) >= wanted, `${count} polls: ${result}`);
    },
    logged: (wanted) => eventually(() => log().find(wanted), String(wanted)),
    passed: (commit) => daemon.logged((line) => line.msg === 'pass' && line.commit === commit),
    run: async (...more) => (await cli([...more, '--json'], { home })).json,
    brief: async () =>
      (await daemon.run('status')).plugins.map(({ id, state, version }) => `${id} ${state} ${version}`),
  };
  await eventually(() => daemon.metric('passes_total'));
  return daemon;
}

/** A story whose station is a daemon. */
export async function served(t, arrange, options) {
  const { repo, station } = await story(t, arrange);
  return { repo, station, daemon: await serve(t, station, options) };
}

/** `heard` lists what was posted. `status` gives each answer's status, or nothing to leave it unanswered. */
export async function receiver(t, status = () => 200) {
  const heard = [];
  const server = createServer(async (request, response) => {
    heard.push(await json(request));
    const code = status(heard.length);
    if (code) response.writeHead(code).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close().closeAllConnections());
  return { heard, env: { STATION_NOTIFY_URL: `http://127.0.0.1:${server.address().port}/hush-hush` } };
}
