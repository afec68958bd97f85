import type { JSX } from 'preact';
import type { PluginStatus } from '../../reconciler/report/status.js';
import { useLive, useQuery } from '../live.js';
import { Card, Page, Pager, Table } from '../parts/layout.js';
import { Empty, Loaded } from '../parts/states.js';
import { amount, Badge, PluginLink } from '../parts/text.js';
import { href, type Route } from '../route.js';

export function PluginTable({ rows }: { rows: PluginStatus[] }): JSX.Element {
  if (rows.length === 0)
    return (
      <Empty title="No plugins yet">
        Run <code>station add</code> in the config repo, and commit.
      </Empty>
    );
  return (
    <Table
      rows={rows}
      keyOf={({ id }) => id}
      columns={[
        [
          'Plugin',
          ({ id }) => (
            <strong>
              <PluginLink id={id} />
            </strong>
          ),
        ],
        ['State', ({ state }) => <Badge state={state} />],
        ['Serving', ({ version, state }) => (state !== 'revoked' && version) || <span class="muted">nothing</span>],
        ['Commands', ({ commands }) => commands.length],
        ['Capabilities', ({ granted }) => <span class="muted">{granted.join(', ') || 'none'}</span>],
      ]}
    />
  );
}

export function PluginsView({ query: given }: Pick<Route, 'query'>): JSX.Element {
  const { search = '', show } = given;
  const offset = Math.max(0, Number.parseInt(given['offset'] ?? '', 10) || 0);
  const only_not_ready = show === 'not-ready';
  const query = useQuery('plugins', { search, only_not_ready, offset }, useLive().versions.station);
  const filter = (change: Route['query']): void => location.replace(href('plugins', { search, show, ...change }));
  const at = (first: number): string =>
    href('plugins', { search, show, offset: first > 0 ? String(first) : undefined });
  return (
    <Page title="Plugins" lead="What git asks this station to run. Those that are not ready come first.">
      <div class="filters" role="search">
        <label class="wide">
          Plugin or command
          <input
            type="search"
            defaultValue={search}
            onInput={({ currentTarget }) => filter({ search: currentTarget.value })}
          />
        </label>
        <label>
          Show
          <select value={show ?? ''} onChange={({ currentTarget }) => filter({ show: currentTarget.value })}>
            <option value="">All</option>
            <option value="not-ready">Not ready</option>
          </select>
        </label>
      </div>
      <Loaded query={query}>
        {({ rows, total, page_size }) => (
          <>
            <Card>
              {rows.length === 0 && (search || show || offset > 0) ? (
                <Empty title="No plugin matches" />
              ) : (
                <PluginTable rows={rows} />
              )}
            </Card>
            <Pager
              links={{
                Previous: offset > 0 && at(offset - page_size),
                Next: offset + page_size < total && at(offset + page_size),
              }}
            >
              {amount(offset + 1)} to {amount(offset + rows.length)} of {amount(total)}
            </Pager>
          </>
        )}
      </Loaded>
    </Page>
  );
}
