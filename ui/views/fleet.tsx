// Where each station is, by its status branch.
import type { JSX } from 'preact';
import { useLive, useQuery, useTick } from '../live.js';
import { Card, Page, Table } from '../parts/layout.js';
import { Empty, Loaded } from '../parts/states.js';
import { Ago, amount, Badge, Short } from '../parts/text.js';

/** Nothing tells this station when another has reported. */
const REFRESH_MS = 15_000;

export function FleetView(): JSX.Element {
  const { station: own, versions } = useLive();
  const query = useQuery('fleet', {}, `${versions.station} ${useTick(REFRESH_MS)}`, 1000);
  return (
    <Page
      title="Fleet"
      lead="Each station's last report on its status branch. A station reports only when its outcome changes."
    >
      <Card>
        <Loaded query={query}>
          {(stations) =>
            stations.length === 0 ? (
              <Empty title="No station has reported" />
            ) : (
              <Table
                rows={stations}
                keyOf={({ station }) => station}
                columns={[
                  [
                    'Station',
                    ({ station }) => [
                      <strong>{station}</strong>,
                      station === own && <span class="muted nowrap"> (this one)</span>,
                    ],
                  ],
                  [
                    'State',
                    ({ state, suspended }) => [<Badge state={state} />, ' ', suspended && <Badge state="suspended" />],
                  ],
                  [
                    'Commit',
                    ({ commit, config_root }) => [
                      commit && <Short id={commit} />,
                      config_root && config_root !== '.' && ` in ${config_root}`,
                    ],
                  ],
                  [
                    'Ready',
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
                      reasons.length > 0 ? (
                        reasons.map((reason) => <div>{reason}</div>)
                      ) : (
                        <span class="muted">none</span>
                      ),
                  ],
                ]}
              />
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}
