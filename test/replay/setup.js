// A station whose only verifier is `replay`, and a mock API that its plugin `a` may call.
import assert from 'node:assert/strict';
import { parse } from 'yaml';
import { serve } from '../services/http-server.js';
import { story } from '../support/story.js';

export const CAPABILITIES = ['workspace-read', 'workspace-write', 'service-call'];

/** `body` is that of `a.run`, with `input` and `host` in scope. */
export function release(repo, version, body) {
  const code = `export const describe = () => ({ api_version: 1, commands: [{ name: 'a.run' }] });
export function invoke(command, input, host) { ${body} } // ${version}`;
  return repo.manifest('a', version, { code, commands: ['a.run'], capabilities: CAPABILITIES });
}

export const requireReplay = (repo, config) =>
  repo.contract('standard', [{ id: 'replay', version: '1.0.0', ...(config && { config }) }]);

/** `arrange` adds the plugin. */
export async function replaying(t, arrange, answer = '{"id":"1"}') {
  const api = await serve(t, (request, response) => response.end(answer));
  const { repo, station, first } = await story(t, (config) => {
    const http = { origin: api.origin, methods: ['GET', 'POST', 'DELETE'], paths: ['/v1/**'] };
    requireReplay(config.standard()).document('services/api.yaml', 'Service', { id: 'api', http });
    return arrange(config, api);
  });
  assert.deepEqual(first.codes, []);
  const { samples } = station.owner.station;
  /** Lands what the repo holds, and gives the state of the only plugin, with what the last replay found. */
  const judged = async () => {
    const heard = api.seen.length;
    const [plugin] = (await station.land()).plugins;
    assert.equal(api.seen.length, heard, 'the API hears nothing of a verification');
    const { sha256 } = parse(repo.read(`plugins/${plugin.id}.yaml`));
    return { ...plugin, findings: samples.findings(plugin.id).filter((one) => one.sha256 === sha256) };
  };
  /** Every object of the config repo, with its status branch. */
  const inGit = () => repo.git('cat-file', '--batch-all-objects', '--batch');
  return { repo, station, api, samples, judged, inGit };
}

export const script = (t, body, grant = {}, answer) =>
  replaying(
    t,
    (repo) => release(repo, '1', body).grant('a', { capabilities: CAPABILITIES, services: ['api'], ...grant }),
    answer,
  );
