// The limits on remote servers, authorization servers and sign-ins.
import { throughBrowser } from '../../../dist/adapters/oauth/loopback.js';
import { IdentityProvider } from '../../../dist/adapters/oauth/identity-provider.js';
import { oauthFetch } from '../../../dist/adapters/oauth/provider.js';
import { remotes } from '../../../dist/host/ports.js';
import { Links } from '../../../dist/host/serve/sign-in/links.js';
import { SignInSteps } from '../../../dist/host/serve/sign-in/steps.js';
import { LIMITS } from '../../../dist/schemas/limits.js';
import { withLimits } from '../../support/limits.js';
import { story } from '../../support/story.js';
import { Browser, listening, provider } from '../../team/provider.js';
import { remotePlugin, remoteServer } from '../../team/remote-server.js';
import { cutsAt, endsWaitAt, never, refusesPast, takesUpTo, times } from '../edge-tests.js';

const fetched = async (t, handle) => oauthFetch(() => true)((await listening(t, handle)).origin).then(() => 'answered');

async function named(length, t) {
  const { issuer, sign } = await provider(t);
  const identity = new IdentityProvider({ issuer, user_claim: 'sub', groups_claim: 'groups' });
  return identity.userOf(await sign({ sub: 'a'.repeat(length), aud: 'here' }), 'here');
}

const SERVING = { manifest: {}, grant: { secrets: { KEY: { per_caller: true } } } };

/** Links for so many tokens, whose holders need a secret. */
function linksFor(count, url) {
  const links = new Links({ currentGrant: () => SERVING.grant });
  const admitted = (key) => ({ key, url, asker: { via: 'token', name: 'one' }, isAllowed: () => true });
  const offer = (key) => links.offer(admitted(key), { plugin: 'r', error: { code: 'sign_in_required' } }).error.message;
  return { links, ids: times(count, (key) => offer(key).split('/').at(-1)) };
}

async function takesForm(size, t) {
  const { server, origin } = await listening(t);
  const { links, ids } = linksFor(1, origin);
  const station = { registry: { serving: () => SERVING }, credentials: { saveSecrets() {} } };
  const steps = new SignInSteps({ station, tokens: { find: () => ({ name: 'one' }) } }, {}, links);
  server.on('request', async (request, response) => {
    const { status, headers, body } = await steps.answer(/\/sign-in\/([^?]*)/.exec(request.url)[1], request);
    response.writeHead(status, headers).end(body);
  });
  const browser = new Browser('', { token: 'x', KEY: 'k'.repeat(size - 'KEY='.length) });
  return (await browser.open(`${origin}/sign-in/${ids[0]}`)).status === 200;
}

async function silentToPass(t) {
  const remote = await remoteServer(t);
  const { station } = await story(t, (repo) => remotePlugin(repo, remote.url));
  remote.intercept = never;
  return (await station.reconcile()).of('r').reason;
}

async function silentToClose(t) {
  const remote = await remoteServer(t);
  const client = await remotes.connect({ url: remote.url, headers: {}, features: [], scrub: String });
  await client.listing();
  remote.intercept = never;
  return client.end().then(() => 'ended');
}

/** How many of so many callers' sessions stay, where there is memory for `LIMITS.remote_session_bytes` of them. */
async function sessionsKept(room, t) {
  const remote = await remoteServer(t);
  const { station } = await story(t, (repo) => remotePlugin(repo, remote.url));
  t.mock.method(station.owner.station.ports.servers, 'machineBytes', () => 2 * 6);
  withLimits(t, { starting_server_bytes: LIMITS.remote_session_bytes, remote_session_bytes: room });
  for (const caller of ['token:a', 'token:b', 'token:a'])
    await (
      await station.owner.station.invoker.begin({ command: 'r.echo', input: {}, allocation: 'default', caller })
    ).ended;
  return remote.heard.filter((headers) => headers['mcp-method'] === 'server/discover').length === 4;
}

export function defineTests() {
  refusesPast([
    [
      'oauth_answer_bytes',
      "an authorization server's answer",
      'server_unreachable',
      (size, t) => fetched(t, (_request, response) => response.end('x'.repeat(size))),
    ],
    ['user_name_chars', "a user's name", 'token_refused', named],
  ]);
  cutsAt([
    [
      'sign_in_steps',
      'sign-in links',
      (count) => (({ links, ids }) => ids.filter((id) => links.get(id)).length)(linksFor(count, 'http://a')),
    ],
  ]);
  takesUpTo([
    ['sign_in_form_bytes', "a sign-in's form is read", takesForm],
    ['remote_session_bytes', 'two sessions stay in the room for six bytes if each counts', sessionsKept, 3],
  ]);
  endsWaitAt([
    ['oauth_request_ms', 'an authorization server', /^server_unreachable/, (t) => fetched(t, () => {})],
    [
      'sign_in_ms',
      'a browser',
      /^sign_in_failed: nobody signed in/,
      () =>
        throughBrowser(
          false,
          async () => ({}),
          () => {},
        ),
    ],
    ['remote_answer_ms', "a remote server's list", /did not list its tools within/, silentToPass],
    ['remote_close_ms', 'the end of a session', /^ended/, silentToClose],
  ]);
}
