/**
 * The database's format is the number of migrations that it has been through. A released migration never changes:
 * append a new one. The reconciler's ledger shares the file, so that it can be written in the switch's transaction.
 */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

  -- The registry. A plugin's current grant is its highest policy revision.
  CREATE TABLE artifacts (sha256 TEXT PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
  CREATE TABLE generations (
    plugin TEXT NOT NULL, generation INTEGER NOT NULL, sha256 TEXT NOT NULL, manifest TEXT NOT NULL,
    receipt TEXT NOT NULL, installed_at TEXT NOT NULL, description TEXT NOT NULL,
    PRIMARY KEY (plugin, generation)
  ) STRICT;
  CREATE TABLE policies (
    plugin TEXT NOT NULL, revision INTEGER NOT NULL, grant TEXT NOT NULL, config_commit TEXT NOT NULL,
    PRIMARY KEY (plugin, revision)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE serving (
    plugin TEXT PRIMARY KEY, generation INTEGER NOT NULL, config_commit TEXT NOT NULL,
    FOREIGN KEY (plugin, generation) REFERENCES generations
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE routes (
    command TEXT PRIMARY KEY, plugin TEXT NOT NULL REFERENCES serving ON DELETE CASCADE
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX routes_by_plugin ON routes (plugin);
  CREATE INDEX generations_by_artifact ON generations (sha256);
  -- The generation that served before the current one, or before the plugin was removed.
  CREATE TABLE predecessors (plugin TEXT PRIMARY KEY, generation INTEGER NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE revocations (plugin TEXT PRIMARY KEY, revocation TEXT NOT NULL) STRICT, WITHOUT ROWID;

  -- Environments, and what each artifact's resolve answered to each config section.
  CREATE TABLE environments (id TEXT PRIMARY KEY, document TEXT NOT NULL) STRICT;
  CREATE TABLE contributions (key TEXT PRIMARY KEY, answer TEXT NOT NULL) STRICT;

  -- Runs. A guest is a plugin that has a grant in git and no manifest there, so that a library caller may add it to one.
  CREATE TABLE runs (
    id TEXT NOT NULL UNIQUE, environment TEXT NOT NULL, allocation TEXT NOT NULL, caller TEXT NOT NULL,
    state TEXT NOT NULL, started_at TEXT NOT NULL, guests TEXT NOT NULL
  ) STRICT;
  CREATE INDEX runs_running ON runs (state) WHERE state = 'running';
  CREATE TABLE run_events (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, number INTEGER NOT NULL, event TEXT NOT NULL,
    PRIMARY KEY (run, number)
  ) STRICT;
  CREATE TABLE guests (plugin TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

  -- Invocations.
  CREATE TABLE invocations (
    id TEXT NOT NULL UNIQUE, state TEXT NOT NULL, command TEXT NOT NULL, plugin TEXT NOT NULL,
    generation INTEGER NOT NULL, sha256 TEXT NOT NULL, policy_revision INTEGER, allocation TEXT NOT NULL,
    config_commit TEXT NOT NULL, caller TEXT NOT NULL, started_at TEXT NOT NULL, ended_at TEXT, fuel INTEGER,
    error TEXT, input TEXT NOT NULL, output TEXT
  ) STRICT;
  CREATE INDEX invocations_running ON invocations (state) WHERE state = 'running';
  CREATE TABLE effects (
    invocation TEXT NOT NULL REFERENCES invocations (id) ON DELETE CASCADE, number INTEGER NOT NULL,
    kind TEXT NOT NULL, target TEXT NOT NULL, bytes INTEGER NOT NULL, outcome TEXT NOT NULL,
    PRIMARY KEY (invocation, number)
  ) STRICT, WITHOUT ROWID;

  -- Allocations. A change without bytes is a tombstone. An allocation's files and size count all that it shows.
  -- Its revision is drawn anew whenever those files change. One named state:PLUGIN is the state of an MCP server.
  CREATE TABLE contents (sha256 TEXT PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
  CREATE TABLE base_files (
    base TEXT NOT NULL, path TEXT NOT NULL, sha256 TEXT NOT NULL REFERENCES contents ON DELETE CASCADE,
    size INTEGER NOT NULL, executable INTEGER NOT NULL, PRIMARY KEY (base, path)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX base_files_by_content ON base_files (sha256);
  CREATE TABLE allocations (
    name TEXT PRIMARY KEY, base TEXT NOT NULL, scratch INTEGER NOT NULL, directory TEXT,
    files INTEGER NOT NULL, size INTEGER NOT NULL, revision TEXT NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE changes (
    allocation TEXT NOT NULL REFERENCES allocations ON DELETE CASCADE, path TEXT NOT NULL,
    sha256 TEXT, size INTEGER, executable INTEGER, bytes BLOB, PRIMARY KEY (allocation, path)
  ) STRICT;
  CREATE TABLE materializations (
    allocation TEXT PRIMARY KEY REFERENCES allocations ON DELETE CASCADE, directory TEXT NOT NULL,
    readable INTEGER NOT NULL, boot_id TEXT NOT NULL, fence TEXT
  ) STRICT, WITHOUT ROWID;
  INSERT INTO allocations VALUES ('default', '', 0, NULL, 0, 0, '');

  -- The ledger.
  CREATE TABLE judges (hash TEXT PRIMARY KEY, documents TEXT NOT NULL) STRICT;
  CREATE TABLE wanted (
    plugin TEXT PRIMARY KEY, documents_hash TEXT NOT NULL, sha256 TEXT, judges_hash TEXT NOT NULL REFERENCES judges
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE unapplied (
    sequence INTEGER PRIMARY KEY, plugin TEXT NOT NULL, config_commit TEXT NOT NULL, UNIQUE (plugin, config_commit)
  ) STRICT;
  CREATE TABLE meetings (
    plugin TEXT NOT NULL, sha256 TEXT NOT NULL, judges_hash TEXT NOT NULL, config_commit TEXT NOT NULL,
    earlier_judges_hash TEXT REFERENCES judges, PRIMARY KEY (plugin, sha256, judges_hash)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE approvals (key TEXT PRIMARY KEY, plugin TEXT NOT NULL, approval TEXT NOT NULL) STRICT;
  CREATE TABLE rejections (
    inputs_hash TEXT NOT NULL, plugin TEXT NOT NULL, refusal TEXT NOT NULL, PRIMARY KEY (inputs_hash, plugin)
  ) STRICT;
  CREATE TABLE holdups (plugin TEXT PRIMARY KEY, holdup TEXT NOT NULL) STRICT;
  CREATE TABLE ailments (plugin TEXT PRIMARY KEY, generation INTEGER NOT NULL, problem TEXT NOT NULL) STRICT;
  CREATE TABLE probations (plugin TEXT PRIMARY KEY, proposal_hash TEXT NOT NULL, ends_at INTEGER, probation TEXT NOT NULL) STRICT;
  CREATE TABLE unreported (sequence INTEGER PRIMARY KEY, decision TEXT NOT NULL) STRICT;
  CREATE TABLE events (sequence INTEGER PRIMARY KEY AUTOINCREMENT, event TEXT NOT NULL) STRICT;
  CREATE TABLE outbox (sequence INTEGER PRIMARY KEY, status_commit TEXT NOT NULL) STRICT;
  `,
  `
  -- A subject is plugin:ID or environment:ID.
  ALTER TABLE wanted RENAME TO desired;
  ALTER TABLE desired RENAME COLUMN plugin TO subject;
  UPDATE desired SET subject = iif(subject GLOB 'environments/*', 'environment:' || substr(subject, 14), 'plugin:' || subject);
  ALTER TABLE unapplied RENAME COLUMN plugin TO subject;
  UPDATE unapplied SET subject = iif(subject GLOB 'environments/*', 'environment:' || substr(subject, 14), 'plugin:' || subject);
  ALTER TABLE holdups RENAME TO conditions;
  ALTER TABLE conditions RENAME COLUMN plugin TO subject;
  ALTER TABLE conditions RENAME COLUMN holdup TO condition;
  UPDATE conditions SET subject = iif(subject GLOB 'environments/*', 'environment:' || substr(subject, 14), 'plugin:' || subject);
  ALTER TABLE meetings RENAME TO first_pairings;
  ALTER TABLE ailments RENAME TO health_failures;

  -- A plugin can be part of several proposals that are on probation. Each row names the generation that it is about.
  ALTER TABLE probations RENAME TO single_probations;
  CREATE TABLE probations (
    plugin TEXT NOT NULL, proposal_hash TEXT NOT NULL, ends_at INTEGER, probation TEXT NOT NULL,
    PRIMARY KEY (proposal_hash, plugin)
  ) STRICT;
  CREATE INDEX probations_by_plugin ON probations (plugin);
  INSERT INTO probations
    SELECT plugin, proposal_hash, ends_at, json_set(json_remove(probation, '$.earlier'), '$.generation', generation)
    FROM single_probations LEFT JOIN serving USING (plugin);
  INSERT OR IGNORE INTO probations
    SELECT plugin, probation ->> '$.earlier.proposal_hash', probation ->> '$.earlier.ends_at',
      json_set(probation -> 'earlier', '$.generation', probation ->> '$.before.generation')
    FROM single_probations WHERE probation -> 'earlier' IS NOT NULL;
  DROP TABLE single_probations;
  `,
  `
  -- A file's permissions, where they are known. An allocation's empty folders are those that a process left.
  ALTER TABLE base_files ADD COLUMN mode INTEGER;
  ALTER TABLE changes ADD COLUMN mode INTEGER;
  CREATE TABLE empty_folders (
    allocation TEXT NOT NULL REFERENCES allocations ON DELETE CASCADE, path TEXT NOT NULL, PRIMARY KEY (allocation, path)
  ) STRICT, WITHOUT ROWID;

  ALTER TABLE effects ADD COLUMN destination TEXT;

  -- The calls that changed a live folder, and each path before and after. The bytes are in contents.
  CREATE TABLE live_calls (
    invocation TEXT PRIMARY KEY REFERENCES invocations (id) ON DELETE CASCADE, folder TEXT NOT NULL,
    running_at INTEGER NOT NULL, undone TEXT
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE live_changes (
    number INTEGER PRIMARY KEY,
    invocation TEXT NOT NULL REFERENCES live_calls ON DELETE CASCADE, path TEXT NOT NULL, before TEXT NOT NULL, after TEXT,
    before_sha256 TEXT AS (before ->> 'sha256'), after_sha256 TEXT AS (after ->> 'sha256'), UNIQUE (invocation, path)
  ) STRICT;
  CREATE INDEX live_changes_by_before ON live_changes (before_sha256) WHERE before_sha256 IS NOT NULL;
  CREATE INDEX live_changes_by_after ON live_changes (after_sha256) WHERE after_sha256 IS NOT NULL;
  CREATE INDEX live_changes_open ON live_changes (invocation) WHERE after IS NULL;
  `,
  `
  -- A large input or output lies in contents, so that equal ones are stored once. Where there is none, data says why.
  ALTER TABLE invocations ADD COLUMN input_sha256 TEXT;
  ALTER TABLE invocations ADD COLUMN output_sha256 TEXT;
  ALTER TABLE invocations ADD COLUMN data TEXT;
  CREATE INDEX invocations_by_input ON invocations (input_sha256) WHERE input_sha256 IS NOT NULL;
  CREATE INDEX invocations_by_output ON invocations (output_sha256) WHERE output_sha256 IS NOT NULL;

  -- Earlier formats left copies of rows in the unused parts of pages.
  INSERT INTO settings SELECT 'stale_pages', 'true' FROM invocations LIMIT 1;

  -- The answers that a hook's live version asked for. Only the newest are kept.
  ALTER TABLE contributions ADD COLUMN transient INTEGER;
  CREATE INDEX contributions_transient ON contributions (transient) WHERE transient;

  -- A base with a parent stores only its differences: its masks are the parent's paths that it lacks or replaces.
  CREATE TABLE bases (base TEXT PRIMARY KEY, parent TEXT, directory TEXT) STRICT;
  CREATE TABLE base_masks (
    base TEXT NOT NULL REFERENCES bases ON DELETE CASCADE, path TEXT NOT NULL, PRIMARY KEY (base, path)
  ) STRICT, WITHOUT ROWID;
  -- A row in bases says that all the files are there.
  CREATE TRIGGER base_loses_file AFTER DELETE ON base_files BEGIN
    DELETE FROM bases WHERE old.base IN (base, parent);
  END;
  CREATE VIEW files_in_bases AS
    SELECT base, path, sha256, size, executable, mode FROM base_files
    UNION ALL
    SELECT bases.base, path, sha256, size, executable, mode FROM bases CROSS JOIN base_files ON base_files.base = parent
      WHERE NOT EXISTS (SELECT 1 FROM base_masks WHERE base = bases.base AND path = base_files.path);
  `,
  `
  -- A generation's origin is the digest of the first bytes in its line of upgrades.
  ALTER TABLE generations ADD COLUMN origin TEXT NOT NULL DEFAULT '';

  -- Whose each state is. The one state that a plugin had becomes the local user's, for the package that last served.
  CREATE TABLE server_states (
    plugin TEXT NOT NULL, lineage TEXT NOT NULL, caller TEXT NOT NULL, realm TEXT NOT NULL, allocation TEXT NOT NULL,
    PRIMARY KEY (plugin, lineage, caller, realm)
  ) STRICT, WITHOUT ROWID;
  INSERT INTO server_states
    SELECT id, coalesce(iif(instr(package, '['), substr(package, 1, instr(package, '[') - 1),
      rtrim(rtrim(package, replace(package, '@', '')), '@')), ''), 'local', '', name
    FROM (SELECT name, substr(name, 7) AS id, (
      SELECT manifest ->> 'package' FROM generations
        LEFT JOIN serving USING (plugin, generation) LEFT JOIN predecessors USING (plugin, generation)
        WHERE plugin = substr(name, 7) ORDER BY serving.plugin IS NULL, predecessors.plugin IS NULL, generation DESC LIMIT 1
    ) AS package FROM allocations WHERE name GLOB 'state:*');

  -- What is wrong with a remote server, as one holder of credentials last saw it.
  CREATE TABLE remote_findings (
    plugin TEXT NOT NULL, holder TEXT NOT NULL, generation INTEGER NOT NULL, problem TEXT NOT NULL, seen_at TEXT NOT NULL,
    PRIMARY KEY (plugin, holder)
  ) STRICT, WITHOUT ROWID;

  -- The parent of a tool gate's or a hook's invocation is the tool call. Gating is what was decided on a tool call.
  ALTER TABLE invocations ADD COLUMN environment TEXT;
  ALTER TABLE invocations ADD COLUMN parent TEXT;
  ALTER TABLE invocations ADD COLUMN gating TEXT;
  CREATE INDEX invocations_by_parent ON invocations (parent) WHERE parent IS NOT NULL;
  `,
  `
  -- A call that was too large has no sample. A finding is about the call in which a replay first met it.
  CREATE TABLE samples (
    invocation TEXT NOT NULL UNIQUE REFERENCES invocations (id) ON DELETE CASCADE, plugin TEXT NOT NULL, command TEXT NOT NULL,
    shape TEXT NOT NULL, input_hash TEXT NOT NULL, failed INTEGER NOT NULL, size INTEGER NOT NULL, taken_at TEXT NOT NULL, sample TEXT
  ) STRICT;
  CREATE INDEX samples_by_command ON samples (plugin, command);
  CREATE TABLE replay_findings (
    invocation TEXT NOT NULL REFERENCES invocations (id) ON DELETE CASCADE, plugin TEXT NOT NULL, sha256 TEXT NOT NULL,
    finding TEXT NOT NULL
  ) STRICT;
  CREATE INDEX replay_findings_by_invocation ON replay_findings (invocation);

  -- Since when the records of calls are whole, and since when each policy has been in force. An earlier format may have lost any older call.
  INSERT INTO settings SELECT 'records_from', json_quote(coalesce((SELECT min(started_at) FROM invocations), strftime('%Y-%m-%dT%H:%M:%fZ')))
    FROM generations LIMIT 1;
  ALTER TABLE policies ADD COLUMN made_at TEXT;
  UPDATE policies SET made_at = strftime('%Y-%m-%dT%H:%M:%fZ');
  UPDATE policies SET made_at = first FROM (
    SELECT plugin AS called, policy_revision, min(started_at) AS first FROM invocations GROUP BY plugin, policy_revision
  ) WHERE plugin = called AND revision = policy_revision;
  `,
  `
  -- For finding and counting calls among millions. A call that succeeds is never written to the last index.
  CREATE INDEX invocations_by_time ON invocations (started_at, parent);
  CREATE INDEX invocations_by_plugin ON invocations (plugin, parent IS NULL);
  CREATE INDEX invocations_by_caller ON invocations (caller);
  CREATE INDEX invocations_unsuccessful ON invocations (state, started_at, parent) WHERE state NOT IN ('running', 'succeeded');
  `,
  `
  -- Whose connections a private allocation is for. An older one gets none, since a caller in its records may only have borrowed it.
  ALTER TABLE allocations ADD COLUMN caller TEXT;
  `,
  `
  -- The next generation on the way back. An earlier format does not say which served, so it is the last whose bytes passed before this manifest first came.
  ALTER TABLE generations ADD COLUMN goes_back_to INTEGER;
  UPDATE generations AS own SET goes_back_to = (
    SELECT max(generation) FROM generations WHERE plugin = own.plugin
      AND generation < (SELECT min(generation) FROM generations WHERE plugin = own.plugin AND sha256 = own.sha256 AND manifest = own.manifest)
      AND (plugin, sha256) IN (SELECT plugin, approval ->> '$.receipt.sha256' FROM approvals));
  -- A new plugin that failed its probation is nothing to go back to.
  DELETE FROM predecessors WHERE plugin NOT IN (SELECT plugin FROM serving UNION SELECT plugin FROM approvals);

  UPDATE revocations SET revocation = json_insert(revocation, '$.digests', json((
    SELECT json_group_array(sha256) FROM serving JOIN generations USING (plugin, generation) WHERE plugin = revocations.plugin)));
  `,
];
