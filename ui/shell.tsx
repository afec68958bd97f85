// What surrounds every view: the navigation, who is signed in, and whether the page is live.
import type { JSX } from 'preact';
import { request, session } from './api.js';
import { useLive, useRole } from './live.js';
import { Actions } from './parts/actions.js';
import { Icon, type IconName } from './parts/icon.js';
import { Page } from './parts/layout.js';
import { Empty } from './parts/states.js';
import { href, type Route, useRoute } from './route.js';
import { ThemeChoice } from './theme.js';
import { CallView } from './views/call.js';
import { CallsView } from './views/calls.js';
import { FleetView } from './views/fleet.js';
import { HistoryView } from './views/history.js';
import { InboxView } from './views/inbox.js';
import { OverviewView } from './views/overview.js';
import { PluginView } from './views/plugin.js';
import { PluginsView } from './views/plugins.js';

interface Section {
  label: string;
  icon: IconName;
  /** Set if it also shows something to a caller who may not view the station. */
  for_callers?: true;
  draw(route: Route): JSX.Element;
}

const SECTIONS = new Map<string, Section>([
  ['', { label: 'Overview', icon: 'overview', draw: () => <OverviewView /> }],
  ['inbox', { label: 'Inbox', icon: 'inbox', for_callers: true, draw: () => <InboxView /> }],
  [
    'plugins',
    {
      label: 'Plugins',
      icon: 'plugins',
      draw: ({ id, tab, query }) => (id ? <PluginView key={id} id={id} tab={tab} /> : <PluginsView query={query} />),
    },
  ],
  [
    'calls',
    {
      label: 'Calls',
      icon: 'calls',
      for_callers: true,
      draw: ({ id, query }) => (id ? <CallView key={id} id={id} /> : <CallsView query={query} />),
    },
  ],
  ['history', { label: 'History', icon: 'history', draw: ({ query }) => <HistoryView before={query['before']} /> }],
  ['fleet', { label: 'Fleet', icon: 'fleet', draw: () => <FleetView /> }],
]);

function Missing({ exists }: { exists: boolean }): JSX.Element {
  const { caller } = useLive();
  return exists ? (
    <Page title="You may not view this">
      <Empty title={`${caller} has no role on this station`}>
        You can see <a href={href('calls')}>your own calls</a>. To see more, have yourself added under <code>ui</code>{' '}
        in station.yaml.
      </Empty>
    </Page>
  ) : (
    <Page title="Not found">
      <Empty title="No view has this address">
        Go to <a href={href('')}>the start</a>.
      </Empty>
    </Page>
  );
}

async function signOut(): Promise<void> {
  await request('sign_out', {}).catch(() => {});
  session.clear();
  location.reload();
}

export function Shell(): JSX.Element {
  const { station, caller, connected, waiting } = useLive();
  const [route, views] = [useRoute(), useRole('view')];
  const current = route.section === '' && !views ? 'calls' : route.section;
  const allowed = new Map([...SECTIONS].filter(([, { for_callers }]) => views || for_callers));
  return (
    <div class="shell">
      <header class="side">
        <button class="skip" onClick={() => document.querySelector('h1')?.focus()}>
          Skip to content
        </button>
        <a class="brand" href={href('')}>
          <img src="icon.svg" alt="" width="30" height="30" />
          <span>
            <strong>{station}</strong>
            <small>Stationmaster</small>
          </span>
        </a>
        <nav aria-label="Views">
          {[...allowed].map(([path, { label, icon }]) => (
            <a href={href(path)} aria-current={path === current ? 'page' : undefined}>
              <Icon name={icon} />
              <span>{label}</span>
              {path === 'inbox' && waiting.length > 0 && <span class="count">{waiting.length}</span>}
            </a>
          ))}
        </nav>
        <details class="account">
          <summary>
            <span
              class={`dot ${connected ? 'good' : 'bad'}`}
              role="img"
              aria-label={connected ? 'Live' : 'Disconnected'}
            />
            <span>{caller.replace(/^(cli|user):/, '')}</span>
          </summary>
          <div>
            <ThemeChoice />
            <button onClick={() => void signOut()}>Sign out</button>
          </div>
        </details>
      </header>
      <main>
        {!connected && (
          <p class="disconnected" role="alert">
            <strong>Disconnected.</strong> The station does not answer, so what you see may be out of date. The page
            keeps trying.
          </p>
        )}
        <Actions>{allowed.get(current)?.draw(route) ?? <Missing exists={SECTIONS.has(current)} />}</Actions>
      </main>
    </div>
  );
}
