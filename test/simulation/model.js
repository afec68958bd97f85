// What must be true of every station after every step, worked out from the history alone.
import assert from 'node:assert/strict';
import { isDeepStrictEqual as equal } from 'node:util';
import { readStatus } from '../../dist/reconciler/report/status.js';
import { sha256 } from '../../dist/schemas/digest.js';
import { PathRules } from '../../dist/schemas/path-rules.js';
import { isLive, listsOf, settingsOf } from '../../dist/schemas/workspace-policy.js';
import { callTool } from '../../dist/station/environment/tool-call.js';
import { artifactOf, commandOf } from './world.js';

const IDS = ['a', 'b', 'c', 'g', 's'];
const digestIn = ({ config }, id) => config.plugins[id] && sha256(artifactOf(id, config.plugins[id]));

function mayFollow(commit, parent, signers) {
  if (!signers) return true;
  if (!signers.includes(commit.signer)) return false;
  // A broken station.yaml is the same file whatever signers it was meant to name.
  const lessOwn = ({ plugins: { a: _own, ...others }, signers: named, ...rest }) => ({
    others,
    named: rest.broken === 'station.yaml' || named,
    ...rest,
  });
  return commit.signer !== 'bot' || equal(lessOwn(commit.config), lessOwn(parent.config));
}

/** The commits that the station has had a right to trust, from the last one that an operator vouched for. */
function trustedLine(station) {
  const trusted = station.ledger.trusted.get();
  const line = trusted ? station.host.line(trusted) : [];
  const start = line.findLastIndex(({ oid }) => oid === station.root || station.accepted.has(oid));
  if (trusted) assert.ok(start >= 0, 'the trusted commit descends from none that was vouched for');
  return line.slice(start);
}

function checkTrust(station, line) {
  let signers;
  for (const [index, commit] of line.entries()) {
    // What signers a vouched commit with a broken station.yaml leaves in force depends on what the station saw before.
    if (index > 0 && signers !== undefined)
      assert.ok(mayFollow(commit, line[index - 1], signers), 'a commit was trusted without authority');
    if (commit.config.broken !== 'station.yaml') signers = commit.config.signers ?? null;
  }
}

function checkJudged(station, id, { manifest }) {
  assert.ok(!manifest.version.endsWith('-smoke'), `${id} serves though its smoke test fails`);
  const judged = [...station.seen].some(
    (commit) =>
      !commit.config.broken &&
      digestIn(commit, id) === manifest.sha256 &&
      station.passed.has(`${manifest.sha256} ${commit.config.forbid}`),
  );
  assert.ok(judged, `${id} serves without a passing report from its judges`);
}

function checkAuthority({ config: { grants, broken } }, id, { grant }) {
  const given = grants[id];
  if (!given && (broken?.startsWith('grants/') || (broken === 'station.yaml' && Object.keys(grants).length === 0)))
    return;
  if (!given || given.disabled) return assert.ok(grant.disabled, `${id} runs without a grant`);
  assert.deepEqual(gains(given, grant), [], `${id} holds authority which git does not give`);
}

/** What `grant` gives beyond `other`. */
function gains(other, grant) {
  const timeout = ({ limits }) => limits?.timeout_ms ?? 30_000;
  return [
    ...grant.capabilities.filter((capability) => !other.capabilities.includes(capability)),
    ...Object.keys(grant.secrets).filter((name) => !other.secrets?.[name]),
    grant.intercepts && !other.intercepts && 'intercepts',
    other.disabled && !grant.disabled && 'running',
    timeout(grant) > timeout(other) && 'time',
  ].filter(Boolean);
}

/** What an environment lets its tools do with files. */
function fileAccess(environment) {
  const settings = settingsOf(environment).map((one) => ({ hide: [], protect: [], ...one }));
  const rules = new PathRules(listsOf(settings));
  const allowed = ['.env', 'notes'].flatMap((path) => [
    !rules.hides(path, 'file') && `read ${path}`,
    !rules.protects(path, 'file') && `change ${path}`,
  ]);
  return [isLive(environment) && 'work live', ...allowed].filter(Boolean);
}

function checkSelection({ config: { environment: written, broken } }, { station }) {
  const serving = station.environments.get('e');
  if (!serving || (!written && broken === 'station.yaml')) return;
  for (const access of written ? fileAccess(serving) : [])
    assert.ok(fileAccess(written).includes(access), `the environment's tools may ${access}, which git does not allow`);
  const listed = serving.only ?? serving.tools;
  const offered = serving.plugins.filter(
    (id) => !serving.withdrawn?.includes(id) && (listed?.includes(commandOf(id)) ?? true),
  );
  for (const id of offered)
    assert.ok(
      written?.plugins.includes(id) && (written.tools?.includes(commandOf(id)) ?? true),
      `the environment offers ${id}, which git does not`,
    );
}

export const generationsOf = ({ station }) =>
  new Map([...station.registry.snapshot()].map(([id, { generation }]) => [id, generation]));

/** Each plugin's grant, and the tools that a caller of the environment gets past its gates. */
export async function authorityOf({ station }) {
  const grants = new Map(IDS.map((id) => [id, station.registry.currentGrant(id)]));
  const refresh = async () => station.environments.current('e');
  const live = await refresh().catch(() => undefined);
  const tools = [];
  for (const { name } of live ? station.environments.usable(live) : []) {
    const callContext = {
      station,
      live,
      refresh,
      caller: 'model',
      signal: new AbortController().signal,
      onInvocation() {},
    };
    const call = (scratch) => callTool({ ...callContext, allocation: scratch.name }, name, {});
    if ((await station.allocations.withScratch([], call)).invocation) tools.push(name);
  }
  const environment = station.environments.get('e');
  return { grants, tools, files: environment && fileAccess(environment) };
}

export function checkNotWider(before, after) {
  for (const [id, grant] of after.grants)
    if (grant) assert.deepEqual(gains(before.grants.get(id), grant), [], `a rollback widened the grant of ${id}`);
  assert.deepEqual(
    after.tools.filter((tool) => !before.tools.includes(tool)),
    [],
    'a rollback let a tool through',
  );
  for (const access of (before.files && after.files) ?? [])
    assert.ok(before.files.includes(access), `a rollback let tools ${access}`);
}

/** Where one commit gave a plugin new bytes and changed another's, and neither has changed since, the first never serves alone. */
function checkWhole({ host, withheldEver }, line, snapshot) {
  // A disabled plugin holds nobody back, and an operator can disable one from behind a hold.
  const behind = [...withheldEver].map((oid) => host.commits.get(oid));
  const free = IDS.filter((id) => behind.every(({ config }) => !(config.grants[id]?.disabled ?? true)));
  for (const [index, commit] of line.entries()) {
    const rest = line.slice(index);
    // To put back what an invalid commit changed is no change.
    const lastValid = line.slice(0, index).findLast(({ config }) => !config.broken) ?? line[index - 1];
    const steady = (id) =>
      index > 0 &&
      [line[index - 1], lastValid].every((earlier) => digestIn(commit, id) !== digestIn(earlier, id)) &&
      rest.every((later) => digestIn(later, id) === digestIn(commit, id) && !later.config.grants[id]?.disabled);
    const together = free.filter(steady);
    const serves = (id) => snapshot.get(id)?.manifest.sha256 === digestIn(commit, id);
    const landed = together.some((id) => commit.config.plugins[id]?.born === commit.time && serves(id));
    if (landed) assert.ok(together.every(serves), `the change to ${together.join(' and ')} is half applied`);
  }
}

function checkReady(station, status, snapshot) {
  const commit = station.host.commits.get(status.commit);
  const { plugins, grants, forbid } = commit.config;
  const serving = [...snapshot]
    .map(([id, { manifest, grant }]) => [id, manifest.sha256, grant.capabilities])
    .sort(([a], [b]) => (a < b ? -1 : 1));
  // Being equal to the commit, any two stations that are ready at it agree.
  assert.deepEqual(
    serving,
    Object.keys(plugins)
      .sort()
      .map((id) => [id, digestIn(commit, id), grants[id].capabilities]),
  );
  assert.deepEqual(station.station.environments.get('e')?.plugins, commit.config.environment?.plugins);
  for (const { flaw } of Object.values(plugins))
    assert.notEqual(flaw, forbid, 'a plugin is ready that its judges reject');
}

/** `finished` says that its last act was a whole pass. */
export function check(station, finished) {
  const line = trustedLine(station);
  const snapshot = new Map(station.store.transaction(() => station.station.registry.snapshot()));
  assert.deepEqual(
    new Map(station.station.registry.snapshot()),
    snapshot,
    'what is kept in memory differs from the database',
  );
  for (const commit of line) station.seen.add(commit);
  for (const oid of Object.keys(station.ledger.withheld.get() ?? {})) station.withheldEver.add(oid);
  checkTrust(station, line);
  assert.deepEqual(station.leaks, [], 'a disposable station met a secret');
  if (station.pinned) assert.deepEqual(generationsOf(station), station.pinned, 'a suspended station switched');
  for (const { state, problem } of station.ledger.conditions.all().values())
    assert.ok(
      state === 'waiting' || !problem.message.includes('it timed out'),
      'a passing time-out was held against a plugin',
    );
  if (line.length > 0) checkSelection(line.at(-1), station);
  for (const [id, serving] of snapshot) {
    checkJudged(station, id, serving);
    checkAuthority(line.at(-1), id, serving);
  }
  checkWhole(station, line, snapshot);
  assert.deepEqual(
    [...station.acknowledged].filter((path) => !station.station.allocations.open('default').version(path)),
    [],
    'an acknowledged write is lost',
  );

  const told = station.reports.map(({ files }) => JSON.parse(files['status.json']));
  assert.deepEqual(
    told.map(({ sequence }) => sequence),
    told.map((_, index) => index + 1),
    'a report is missing or repeated',
  );
  if (!finished) return;
  const status = readStatus(station.name, station.store);
  if (station.ledger.log.unsentCount() === 0)
    assert.deepEqual(
      [told.at(-1).state, told.at(-1).commit, told.at(-1).plugins, told.at(-1).environments],
      [status.state, status.commit, status.plugins, status.environments],
    );
  assert.deepEqual(
    status.problems.filter(({ code }) => code === 'internal'),
    [],
  );
  if (status.state === 'ready') checkReady(station, status, snapshot);
}
