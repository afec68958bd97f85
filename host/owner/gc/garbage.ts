// What can be collected. Each kind of garbage is one SQL condition, which a dry run and a real run share.
import { LEDGER_ARTIFACTS, LEDGER_GARBAGE } from '../../../reconciler/ledger/retention.js';
import { DROP_DATA } from '../../../station/invoke/records.js';
import { SERVER_LOG_PREFIX } from '../../../station/invoke/server-logs.js';
import { RUN_DATA } from '../../../station/run/log.js';

export interface Garbage {
  table: string;
  /** The column to page by. Rows that share a value are removed, and counted, as one item. */
  key: string;
  bytes: string;
  /** May select from the table `terms`, whose columns are those of `Cutoffs`, and `leased`. */
  where: string;
  /** Assignments to make in place of deleting the row. */
  update?: string;
  /** The kind under which it is counted, if not its own. Only its bytes are. */
  partOf?: string;
}

const term = (name: string): string => `(SELECT ${name} FROM terms)`;

const UNENDED_RUN = `state IN ('running', 'paused')`;

const RUN_END = `(SELECT event ->> 'at' FROM run_events AS last WHERE run = runs.id ORDER BY number DESC LIMIT 1)`;

const endedBy = (cutoff: string): string =>
  `(state != 'running' AND coalesce(ended_at, started_at) <= ${term(cutoff)})`;
const runEndedBy = (cutoff: string): string => `(NOT ${UNENDED_RUN} AND ${RUN_END} <= ${term(cutoff)})`;

const INLINE_BYTES = 'octet_length(input) + coalesce(octet_length(output), 0)';

/** How large each call or run that has ended is, and when it ended. */
export interface Measure {
  table: string;
  bytes: string;
  ended: string;
  where: string;
}

const CALLS = { table: 'invocations', ended: 'coalesce(ended_at, started_at)', where: `state != 'running'` };

/** A call's row and its effects, with an estimate for their fixed columns and indexes. */
export const RECORD_SIZES: Measure[] = [
  { ...CALLS, bytes: '620 + (SELECT total(octet_length(target) + 100) FROM effects WHERE invocation = id)' },
];

/** Inputs and outputs, samples, the files that are kept for an undo, and conversations. Contents that calls share count for each. */
export const DATA_SIZES: Measure[] = [
  {
    ...CALLS,
    where: `${CALLS.where} AND data IS NOT 'collected'`,
    bytes: `${INLINE_BYTES} + (SELECT total(length(bytes)) FROM contents WHERE sha256 IN (input_sha256, output_sha256))
      + (SELECT total(before ->> 'size') + total(after ->> 'size') FROM live_changes WHERE invocation = id)
      + (SELECT total(size) FROM samples WHERE invocation = id)`,
  },
  {
    table: 'runs',
    ended: RUN_END,
    where: `NOT ${UNENDED_RUN}`,
    bytes: `(SELECT total(octet_length(event)) FROM run_events WHERE run = runs.id AND ${RUN_DATA.where})`,
  },
];

const USED_BASES = `SELECT base FROM allocations
  UNION SELECT parent FROM bases JOIN allocations USING (base) WHERE parent IS NOT NULL`;

const NEEDED_ARTIFACTS = `
  SELECT sha256 FROM generations JOIN serving USING (plugin, generation)
  UNION SELECT sha256 FROM generations JOIN predecessors USING (plugin, generation)
  UNION SELECT sha256 FROM generations WHERE installed_at > ${term('artifact_cutoff')}
  UNION ${LEDGER_ARTIFACTS}
  UNION SELECT value ->> '$.manifest.sha256' FROM runs, json_each(guests) WHERE ${UNENDED_RUN}
  UNION SELECT value FROM terms, json_each(leased)`;

const keptFor = (tables: string, column: string): string =>
  `EXISTS (SELECT 1 FROM ${tables} WHERE ${column} = contents.sha256 AND NOT ${endedBy('data_cutoff')})`;
const CHANGES = 'live_changes JOIN invocations ON id = invocation';

const OF_OLD_CALL = `EXISTS (SELECT 1 FROM invocations WHERE id = invocation AND ${endedBy('data_cutoff')})`;

export const RECORD_GARBAGE: Record<string, Garbage> = {
  invocations: { table: 'invocations', key: 'rowid', bytes: INLINE_BYTES, where: endedBy('record_cutoff') },
  undo: {
    table: 'live_calls',
    key: 'invocation',
    bytes: '0',
    where: OF_OLD_CALL,
    partOf: 'data',
  },
  samples: { table: 'samples', key: 'rowid', bytes: 'size', where: OF_OLD_CALL, partOf: 'data' },
  replay_findings: {
    table: 'replay_findings',
    key: 'rowid',
    bytes: 'octet_length(finding)',
    where: OF_OLD_CALL,
    partOf: 'data',
  },
  data: {
    table: 'invocations',
    key: 'rowid',
    bytes: INLINE_BYTES,
    where: `data IS NOT 'collected' AND ${endedBy('data_cutoff')} AND NOT ${endedBy('record_cutoff')}`,
    update: DROP_DATA,
  },
  runs: {
    table: 'runs',
    key: 'rowid',
    bytes: '(SELECT total(octet_length(event)) FROM run_events WHERE run = runs.id)',
    where: runEndedBy('record_cutoff'),
  },
  run_data: {
    table: 'run_events',
    key: 'run',
    bytes: 'octet_length(event)',
    where: `${RUN_DATA.where} AND EXISTS (SELECT 1 FROM runs WHERE id = run_events.run AND ${runEndedBy('data_cutoff')})`,
    partOf: 'data',
  },
  run_answers: {
    table: 'run_events',
    key: 'run',
    bytes: '0',
    where: `${RUN_DATA.answer} AND event ->> 'at' <= ${term('data_cutoff')}`,
    update: RUN_DATA.dropAnswer,
    partOf: 'data',
  },
  server_logs: {
    table: 'settings',
    key: 'name',
    bytes: 'octet_length(value)',
    where: `name GLOB '${SERVER_LOG_PREFIX}*' AND value ->> 'at' <= ${term('data_cutoff')}`,
  },
  ...LEDGER_GARBAGE,
};

export const ARTIFACT_GARBAGE: Record<string, Garbage> = {
  artifacts: {
    table: 'artifacts',
    key: 'sha256',
    bytes: 'length(bytes)',
    where: `sha256 NOT IN (SELECT sha256 FROM (${NEEDED_ARTIFACTS}) WHERE sha256 IS NOT NULL)`,
  },
};

export const FILE_GARBAGE: Record<string, Garbage> = {
  base_rows: { table: 'bases', key: 'base', bytes: '0', where: `base NOT IN (${USED_BASES})`, partOf: 'bases' },
  bases: { table: 'base_files', key: 'base', bytes: 'octet_length(path)', where: `base NOT IN (${USED_BASES})` },
  contents: {
    table: 'contents',
    key: 'sha256',
    bytes: 'length(bytes)',
    where: `NOT EXISTS (SELECT 1 FROM base_files WHERE base_files.sha256 = contents.sha256 AND +base IN (${USED_BASES}))
      AND NOT ${keptFor(CHANGES, 'before_sha256')} AND NOT ${keptFor(CHANGES, 'after_sha256')}
      AND NOT ${keptFor('invocations', 'input_sha256')} AND NOT ${keptFor('invocations', 'output_sha256')}`,
  },
};
