// Each station that reports to the same repo as this one, by the last report on its status branch.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { orUndefined } from '../../../../adapters/fallible.js';
import { GitConnection } from '../../../../adapters/git/connection.js';
import type { Remote } from '../../../../adapters/git/remote.js';
import { gitSource } from '../../../../adapters/git/source.js';
import { stampOf } from '../../../../adapters/git/status-branch.js';
import type { Source } from '../../../../reconciler/ports.js';
import { notReady } from '../../../../reconciler/report/readiness.js';
import { sha256 } from '../../../../schemas/digest.js';
import { problemOf } from '../../../../schemas/errors.js';
import { LIMITS } from '../../../../schemas/limits.js';
import { clip } from '../../../../schemas/text.js';
import { type Home, readHome } from '../../../home/home.js';
import { statusRemoteOf } from '../../../home/remote.js';
import { type FleetStation, memberOf } from '../../../repo/fleet/fleet.js';
import { isStatus, parseAs, type ReportedStatus } from '../../../repo/status-branch/shapes.js';

const PREFIX = 'status/';
const REASONS_SHOWN = 5;

export interface FleetRow extends Pick<
  FleetStation,
  'station' | 'state' | 'commit' | 'config_root' | 'reported_at' | 'suspended'
> {
  /** Of its plugins. */
  ready: number;
  total: number;
  /** The first things that are wrong there. */
  reasons: string[];
}

/** By branch. A branch is read again only when it has moved. */
let known = new Map<string, { tip: string; row: FleetRow }>();

/** Commits by people are skipped. */
async function latestStatus(source: Source): Promise<ReportedStatus | undefined> {
  let oid: string | undefined = await source.fetch();
  for (let read = 0; oid && read < LIMITS.ui_commits; read++) {
    const [commit] = await source.recent(oid, -Infinity, 1);
    const tree = source.tree(oid);
    const file = commit && stampOf(commit.message) && (await tree.entry('status.json'));
    const bytes = file && file.kind === 'file' ? await tree.read(file, LIMITS.status_file_bytes) : undefined;
    const status = bytes && parseAs(isStatus, Buffer.from(bytes));
    if (status) return status;
    oid = commit?.parent;
  }
  return undefined;
}

function rowOf(branch: string, status: ReportedStatus | undefined): FleetRow {
  const member = memberOf(branch.slice(PREFIX.length), status);
  const { station, state, commit, config_root, reported_at, suspended, plugins, problems } = member;
  const [open, total] = [notReady(member), plugins.length];
  const reasons = [...problems.map(({ message }) => message), ...open.map((one) => `${one.name} is ${one.state}`)];
  const shown = reasons.slice(0, REASONS_SHOWN).map((reason) => clip(reason, 300));
  return {
    station,
    state: clip(state, 40),
    commit,
    config_root,
    reported_at,
    suspended,
    ready: plugins.filter((one) => one.state === 'ready').length,
    total,
    reasons: shown,
  };
}

async function read(remote: Remote, branch: string, mirror: string): Promise<FleetRow> {
  return rowOf(branch, await latestStatus(gitSource({ remote, branch, path: '.', mirror })));
}

export async function fleet(home: Home): Promise<FleetRow[]> {
  const remote = statusRemoteOf(readHome(home, (_store, following) => following));
  const tips = [...(await new GitConnection(remote).branches())].filter(([branch]) => branch.startsWith(PREFIX));
  const folder = join(home.cache, 'ui', 'fleet');
  const now: typeof known = new Map();
  for (const [branch, tip] of tips) {
    const before = known.get(branch);
    try {
      now.set(
        branch,
        before?.tip === tip ? before : { tip, row: await read(remote, branch, join(folder, sha256(branch))) },
      );
    } catch (error) {
      now.set(branch, { tip: '', row: { ...rowOf(branch, undefined), reasons: [problemOf(error).message] } });
    }
  }
  known = now;
  const mirrors = new Set([...now.keys()].map(sha256));
  for (const name of orUndefined(() => readdirSync(folder)) ?? [])
    if (!mirrors.has(name)) rmSync(join(folder, name), { recursive: true, force: true });
  return [...now.values()].map(({ row }) => row);
}
