// A daemon whose page has something to show, and the page's requests without a browser.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { contextOf } from '../../dist/host/owner/context.js';
import { OwnerConnection } from '../../dist/host/owner/control/connection.js';
import { served } from '../support/daemon.js';
import { environment, factory } from '../support/environment.js';
import { atEnd, eventually, scratch } from '../support/story.js';
import { Browser, provider } from '../team/provider.js';
import { withIdentity } from '../team/team.js';

/** Its view is whatever the file `view.json` holds, so a test can have it draw anything. */
const BOARD = `if (command === 'board.view') return host.list('view.json').length > 0 ? JSON.parse(host.read('view.json')) : { blocks: [] };
  if (command === 'board.echo') return input;`;

export const board = (repo, version = '1', fields = {}) =>
  repo.manifest('board', version, {
    commands: ['board.view', 'board.echo', 'board.do', 'board.version'],
    view: { command: 'board.view', actions: ['board.echo'] },
    prelude: BOARD,
    ...fields,
  });

/** `a.do` makes the effects that it is given. The tool gate makes a call wait if its input has `wait`, which is then the reason. */
export function arrange(repo) {
  repo.plugin('a', '1', { prelude: 'if (input.effects) input = input.effects;' });
  repo.grant('a', { limits: { fuel: 1e15, host_calls: 1e6 } });
  board(repo).grant('board');
  factory(repo, 'gate', {
    body: `return input.input.wait ? { decision: 'wait', reason: input.input.wait } : { decision: 'allow' };`,
  });
  const config = { gate: { tool_gates: [{ command: 'gate.act' }] } };
  environment(repo, ['a', 'board', 'gate'], { config, workspace: { mode: 'live' } });
}

export function folderWith(t, files) {
  const folder = join(scratch(t), 'project');
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

/** Gives a request's result, or else the code of its error. */
export const sessionOf =
  (daemon, secret) =>
  async (name, fields = {}) => {
    const response = await fetch(`${daemon.address}/ui/api/${name}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${secret}` },
      body: JSON.stringify(fields),
    });
    const { result, error } = await response.json();
    return error ? error.code : result;
  };

export async function uiStation(t, more = () => {}, options = {}) {
  const { repo, station, daemon } = await served(t, async (root) => (arrange(root), more(root)), {
    poll_ms: 0,
    ...options,
  });
  const owner = await OwnerConnection.open(station.home);
  atEnd(t, () => owner.hangUp());
  const ask = (operation, request = {}, asker = { via: 'cli', name: 'test' }) =>
    owner.ask(operation, request, contextOf(asker));
  const anonymous = sessionOf(daemon, '');

  /** A tool call by `caller`, such as `user:ada`. */
  function use(caller, tool, input = {}, place = {}) {
    const [, via, name] = /^(\w+):(.*)$/s.exec(caller);
    const request = {
      environment: 'e',
      allocation: 'default',
      method: 'tools/call',
      tool,
      input,
      features: [],
      subscriptions: [],
    };
    return ask('tools_call', { ...request, ...place }, { via, name });
  }

  return {
    repo,
    station,
    daemon,
    ask,
    use,
    anonymous,
    link: async () => (await ask('ui_link')).url,
    invoke: (command, input = {}, others = {}) => ask('invoke', { command, input, allocation: 'default', ...others }),
    land: (message, key) => (repo.commit(message, key), ask('reconcile')),
    /** A call that waits for approval: its `id` there, and its `outcome`. */
    waiting: async (caller, input = { wait: 'it asks' }) => {
      const before = (await ask('approvals')).map(({ id }) => id);
      const outcome = use(caller, 'a.version', input).catch(() => {});
      const { id } = await eventually(async () => (await ask('approvals')).find((one) => !before.includes(one.id)));
      return { id, outcome };
    },
    byLink: async () => {
      const secret = (await ask('ui_link')).url.split('/').at(-1);
      return sessionOf(daemon, await anonymous('open_link', { secret }));
    },
    signIn: async (user) => {
      const { url, secret } = await anonymous('begin_sign_in');
      const back = await new Browser(user).open(url, { until: `${daemon.address}/ui/` });
      return sessionOf(daemon, await anonymous('finish_sign_in', { secret, answer: back.url.search }));
    },
  };
}

export const ROLES = {
  view: { users: ['viewer'] },
  approve: { groups: ['on-call'] },
  operate: { users: ['operator'] },
};

/** Each user is named after their role. `caller` has none. */
export async function teamStation(t, more = () => {}, options = {}) {
  const identity = await provider(t, { groups: { approver: ['on-call'] } });
  const withRoles = (root) => more(withIdentity(root, identity).edit('station.yaml', { ui: ROLES }));
  return { identity, ...(await uiStation(t, withRoles, options)) };
}
