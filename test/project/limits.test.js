import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { LIMITS } from '../../dist/schemas/limits.js';

/** These only tune: no value of theirs refuses, drops, cuts or ends anything. */
const TUNING = {
  batches:
    'garbage_bytes batch_rows batch_bytes batch_ms gc_step_bytes git_read_batch git_packed_from switch_gap_ms sync_gap_ms progress_gap_ms yield_after_ms retried_proposals_at_once remote_checks_at_once',
  caches: `remembered_rows remembered_paths live_folders live_links_ms lookup_ttl_ms git_reader_idle_ms identity_cache_ms
    identity_cache_entries identity_retry_ms`,
  spares: 'reserve_bytes disk_probe_bytes spare_launchers spare_delay_ms',
  intervals: `live_heartbeat_ms gc_interval_ms fleet_poll_ms process_sample_ms resident_review_ms background_start_ms
    mcp_refresh_ms mcp_reconnect_ms mcp_hang_up_ms mcp_progress_ms model_backoff_ms mcp_watch_ms`,
};

const TESTS = new URL('..', import.meta.url);
const TEST_FILE = /\.test\.js$|^fuzz\/limits\//;
/** These name limits, and run none of the product's checks. */
const LISTS_ONLY = /^project\/|\/docs\.test\.js$/;
const COMMENTS_AND_TITLES = /\/\*\*[^]*?\*\/|^\s*\/\/.*|\btest\(\s*(['"`]).*?\1/gm;

const code = readdirSync(TESTS, { recursive: true, encoding: 'utf8' })
  .filter((path) => TEST_FILE.test(path) && !LISTS_ONLY.test(path))
  .map((path) => readFileSync(new URL(path, TESTS), 'utf8').replaceAll(COMMENTS_AND_TITLES, ''))
  .join('\n');

/** A test reads the limit, sets it, or has it at the head of a row for `test/fuzz/edge-tests.js`. */
function isExercised(name) {
  const uses = [`LIMITS\\.${name}\\b`, `[{,]\\s*${name}(: |,| })`, `(limit\\(t, |\\[\\s*)'${name}',`];
  return new RegExp(uses.join('|')).test(code);
}

test('each limit is exercised by a test, or only tunes', () => {
  const tuning = Object.values(TUNING).join(' ').split(/\s+/);
  const untested = Object.keys(LIMITS).filter((name) => !tuning.includes(name) && !isExercised(name));
  assert.deepEqual(untested, [], 'add a row to a table in test/fuzz/limits');
  assert.deepEqual(
    tuning.filter((name) => !(name in LIMITS)),
    [],
  );
});
