// When each artifact served on a station, by its status branch.
import { posix } from 'node:path';
import type { Clone } from '../../../adapters/git/clone.js';
import { tookEffect } from '../../../reconciler/ledger/decision.js';
import type { Problem } from '../../../schemas/errors.js';
import { decisionsAt, entriesOf, gapBefore, type StatusRef } from '../status-branch/read.js';
import type { ReportedDecision, ReportedStatus } from '../status-branch/shapes.js';

export interface Period {
  station: string;
  plugin: string;
  version: string | null;
  sha256: string;
  from: string;
  /** Null if it still served at the last report. */
  until: string | null;
  /** The config commit that it served from, and the config root there. */
  commit: string | null;
  config_root: string;
  /** That which let it in. Undefined if the branch has lost it, as one with merged reports can. */
  landing?: ReportedDecision;
}

/** `gaps` name the times for which the branch lacks reports. */
export async function periodsOn(
  clone: Clone,
  [station, ref]: StatusRef,
): Promise<{ periods: Period[]; gaps: Problem[] }> {
  const periods: Period[] = [];
  const gaps: Problem[] = [];
  let last: ReportedStatus | undefined;
  const open = new Map<string, Period>();
  for await (const { stamp, status, ...entry } of entriesOf(clone, ref, 'oldest')) {
    if (!stamp || !status) continue;
    const gap = await gapBefore(clone, station, { ...entry, stamp, status }, last);
    if (gap) gaps.push(gap);
    last = status;
    const serves = (
      plugin: string,
      at: string,
      now: Pick<Period, 'version' | 'sha256' | 'commit' | 'landing'> | undefined,
    ): void => {
      const before = open.get(plugin);
      if (before?.sha256 === now?.sha256) return;
      if (before) before.until = at;
      open.delete(plugin);
      if (!now) return;
      const landing =
        now.landing ?? periods.findLast((one) => one.plugin === plugin && one.sha256 === now.sha256)?.landing;
      const period = {
        station,
        plugin,
        ...now,
        landing,
        from: at,
        until: null,
        config_root: status.config_root ?? '.',
      };
      periods.push(period);
      open.set(plugin, period);
    };
    // A version can come and go between two reports, so the decisions are read too.
    for (const path of Object.keys(status.report_hashes))
      for (const decision of await decisionsAt(clone, { ...entry, stamp, status }, posix.basename(path, '.json'))) {
        const { plugin, at, after, reports } = decision;
        const live = after && !after.grant.disabled ? after : undefined;
        const landing = reports.length > 0 ? decision : undefined;
        if (tookEffect(decision))
          serves(
            plugin,
            at,
            live && {
              version: live.manifest.version ?? null,
              sha256: live.manifest.sha256,
              commit: live.commit,
              landing,
            },
          );
      }
    const listed = new Map(status.plugins.map((one) => [one.id, one]));
    for (const plugin of new Set([...open.keys(), ...listed.keys()])) {
      const { state, sha256, version = null, commit = null } = listed.get(plugin) ?? {};
      serves(plugin, status.reported_at, sha256 && state !== 'revoked' ? { version, sha256, commit } : undefined);
    }
  }
  return { periods, gaps };
}
