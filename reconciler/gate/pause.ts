// While the station is suspended or in a blackout window, proposals wait. So does one that would bring revoked bytes back.
// Narrowing (R4) is no proposal, so it goes on.
import { problem, type Problem } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { label } from '../../station/registry/admission.js';
import type { Registry } from '../../station/registry/registry.js';
import { attributed } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import { isOpen } from '../load/blackout.js';
import type { Config } from '../load/config.js';
import { isCandidate, keepsGeneration, type Removal } from '../plan/changes.js';
import { subjectsOf } from '../plan/plan.js';
import type { Objections, PreparedChange, Proposal } from '../plan/proposal.js';
import { subjectText } from '../plan/subject.js';

/** R10. Going back one generation passes a blackout window, and so do the grants that go back with it. A new grant does not. */
function goesBackOne(changes: (PreparedChange | Removal)[], registry: Registry): boolean {
  const moving = changes.filter((change) => !isCandidate(change) || !keepsGeneration(change));
  const back = (change: PreparedChange | Removal): boolean =>
    isCandidate(change) && same(change.manifest, registry.oneStepBack(change.plugin));
  const bringsNothingNew = (change: PreparedChange | Removal): boolean =>
    change.action === 'rollback' && (change.approved_in !== null || same(change.grant, change.before?.grant));
  return moving.length > 0 && moving.every(back) && changes.every(bringsNothingNew);
}

function pauseOf(config: Config, ledger: Ledger, passesWindow: () => boolean): Problem | undefined {
  const { station } = config;
  const suspension = ledger.suspension.get();
  if (suspension) return problem('suspended', attributed(suspension, 'suspended the station'));
  const index = station.blackout_windows.findIndex((window) => isOpen(window, new Date()));
  const window = station.blackout_windows[index];
  if (!window || passesWindow()) return undefined;
  return problem(
    'blackout',
    `a blackout window lasts until ${window.to} ${window.time_zone}`,
    config.locate(station, 'blackout_windows', index),
  );
}

export function isPaused({ station }: Config, ledger: Ledger): boolean {
  return Boolean(ledger.suspension.get()) || station.blackout_windows.some((window) => isOpen(window, new Date()));
}

export function pauses(
  { preparedChanges, removals, environments }: Proposal,
  config: Config,
  registry: Registry,
  ledger: Ledger,
): Objections {
  const changes = [...preparedChanges, ...removals].filter(({ action }) => action !== 'recheck');
  const revoked = preparedChanges.find(({ manifest }) => registry.isRevokedArtifact(manifest));
  const pause = revoked
    ? problem('revocation_stands', `${label(revoked.manifest)} is revoked on this station`, {
        hint: `commit other bytes, or lift the revocation with \`station restore ${revoked.plugin}\``,
      })
    : pauseOf(config, ledger, () => goesBackOne(changes, registry));
  if (!pause) return new Map();
  const subjects = subjectsOf({ changes, environments, invalid: [] });
  return new Map(
    subjects.map((subject) => [
      subject,
      { ...pause, message: `${pause.message}, so ${subjectText(subject)} stays as it is` },
    ]),
  );
}
