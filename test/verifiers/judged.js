import { reportPath } from '../../dist/reconciler/report/layout.js';

/** A verifier's checks, by id, in the newest decision on a plugin that the status branch holds. */
export function checksOf(station, plugin, verifier) {
  const { reports } = JSON.parse(station.statusFile(reportPath(plugin))).decisions.at(-1);
  const { checks } = reports.find((report) => report.verifier.id === verifier);
  return Object.fromEntries(checks.map((check) => [check.id, check]));
}
