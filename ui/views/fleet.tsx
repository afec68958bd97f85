// Where each station is, by its status branch.
import type { JSX } from 'preact';
import type { FleetRow } from '../../host/serve/ui/queries/fleet.js';
import { useLive, useQuery, useTick } from '../live.js';
import { Card, Page, Table } from '../parts/layout.js';
import { Empty, Loaded } from '../parts/states.js';
import { Ago, amount, Badge, Short } from '../parts/text.js';

/** Nothing tells this station when another has reported. */
const REFRESH_MS = 15_000;

/** Stations with different config roots report different commits, and so are not compared. */
function Place({
  row: { commit, config_root },
  own,
}: {
  row: FleetRow;
  own: FleetRow | undefined;
}): JSX.Element | null {
  if (!commit) return null;
  return (
    <>
      <Short id={commit} />
      {config_root !== '.' && config_root && ` in ${config_root}`}
      {own && own.config_root === config_root && own.commit !== commit && (
        <div class="muted small">not this station's commit</div>
      )}
    </>
  );
}

function Stations({ stations }: { stations: FleetRow[] }): JSX.Element {
  const { station: name } = useLive();
  const own = stations.find(({ station }) => station === name);
  if (stations.length === 0) return <Empty title="No station has reported" />;
  return (
    <Table
      rows={stations}
      keyOf={({ station }) => station}
      columns={[
        [
          'Station',
          (row) => [<strong>{row.station}</strong>, row === own && <span class="muted nowrap"> (this one)</span>],
        ],
        ['State', ({ state, suspended }) => [<Badge state={state} />, ' ', suspended && <Badge state="suspended" />]],
        ['Commit', (row) => <Place row={row} own={own} />],
        [
          'Plugins ready',
          ({ ready, total }) => (
            <span class="nowrap">
              {amount(ready)} of {amount(total)}
            </span>
          ),
        ],
        ['Reported', ({ reported_at }) => (reported_at ? <Ago time={reported_at} /> : 'never')],
        [
          'Problems',
          ({ reasons }) =>
            reasons.length > 0 ? reasons.map((reason) => <div>{reason}</div>) : <span class="muted">none</span>,
        ],
      ]}
    />
  );
}

export function FleetView(): JSX.Element {
  const query = useQuery('fleet', {}, `${useLive().versions.station} ${useTick(REFRESH_MS)}`, 1000);
  return (
    <Page
      title="Fleet"
      lead="Each station's last report on its status branch. A station reports only when its outcome changes."
    >
      <Card>
        <Loaded query={query}>{(stations) => <Stations stations={stations} />}</Loaded>
      </Card>
    </Page>
  );
}
