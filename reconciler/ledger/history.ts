// What R5 and R6 need to know about past commits. Each commit is read once, when it is first trusted, so
// a pass costs nothing for the history behind it, and the answers outlive a mirror that is lost or rewritten.
import type { Manifest } from '../../schemas/documents.js';
import { Setting } from '../../station/store/setting.js';
import type { Store } from '../../station/store/store.js';
import type { Config } from '../load/config.js';
import type { EarlierJudges } from '../plan/changes.js';
import { subjectOf } from '../plan/environments.js';
import { documentHash, judgesOf, type Judges } from '../plan/judges.js';

/** What the last valid commit says of one plugin. */
interface Wanted {
  plugin: string;
  documents_hash: string;
  sha256: string | null;
  judges_hash: string;
}

/** The commits, oldest first, to which a plugin's change since the last valid commit is owed. */
export type Blame = (plugin: string) => string[];

function pluginsOf(config: Config): string[] {
  return [...new Set([...config.plugins.keys(), ...config.grants.keys()])];
}

/** Every environment, and each plugin whose documents or judges may differ between two configs. */
function differing(before: Config, after: Config): string[] {
  const differs = (plugin: string): boolean =>
    before.plugins.get(plugin) !== after.plugins.get(plugin) ||
    before.grants.get(plugin) !== after.grants.get(plugin) ||
    judgesOf(before, plugin).hash !== judgesOf(after, plugin).hash;
  const found = new Set([...before.environments.keys(), ...after.environments.keys()].map(subjectOf));
  for (const [plugin, manifest] of before.plugins) if (after.plugins.get(plugin) !== manifest) found.add(plugin);
  for (const [plugin, grant] of before.grants) if (after.grants.get(plugin) !== grant) found.add(plugin);
  for (const plugin of after.plugins.keys()) if (differs(plugin)) found.add(plugin);
  for (const plugin of after.grants.keys()) if (!after.plugins.has(plugin) && differs(plugin)) found.add(plugin);
  return [...found];
}

export class History {
  #latest: { commit: string; config: Config } | undefined;
  readonly #lastValid: Setting<{ commit: string; default_judges: string }>;

  constructor(private readonly store: Store) {
    this.#lastValid = new Setting(store, 'last_valid');
  }

  lastValid(): string | undefined {
    return this.#lastValid.get()?.commit;
  }

  /** Takes in the next valid commit. The first has nothing before it, so it links nothing and faces no earlier judges. */
  advance(commit: string, config: Config, blame: Blame): void {
    const last = this.#lastValid.get();
    // Whatever is the very same as in the last valid commit need not be looked up, if that commit is still at hand.
    const known = last && this.#latest?.commit === last.commit ? this.#latest.config : undefined;
    const subjects = known && differing(known, config);
    const rows = subjects
      ? this.store.rows<Wanted>(
          'SELECT * FROM wanted WHERE plugin IN (SELECT value FROM json_each(?))',
          JSON.stringify(subjects),
        )
      : this.store.rows<Wanted>('SELECT * FROM wanted');
    const previous = new Map(rows.map((row) => [row.plugin, row]));
    const present = (plugin: string): boolean => config.plugins.has(plugin) || config.grants.has(plugin);
    this.#latest = { commit, config };
    const changed = (plugin: string): void => {
      if (last) this.owe(plugin, blame(plugin));
    };

    for (const plugin of subjects?.filter(present) ?? pluginsOf(config)) {
      const before = previous.get(plugin);
      previous.delete(plugin);
      const manifest = config.plugins.get(plugin);
      const documents = `${documentHash(manifest)}/${documentHash(config.grants.get(plugin))}`;
      const judges = judgesOf(config, plugin);
      if (before?.documents_hash === documents && before.judges_hash === judges.hash) continue;

      this.#keep(judges);
      this.store.run(
        'REPLACE INTO wanted VALUES (?, ?, ?, ?)',
        plugin,
        documents,
        manifest?.sha256 ?? null,
        judges.hash,
      );
      if (before?.documents_hash !== documents) changed(plugin);
      const earlier = before?.judges_hash ?? last?.default_judges ?? judges.hash;
      const [newBytes, newJudges] = [before?.sha256 !== manifest?.sha256, earlier !== judges.hash];
      if (manifest && (newBytes || newJudges))
        this.#meet(manifest, judges, commit, newBytes && newJudges ? earlier : null);
    }
    const defaults = judgesOf(config);
    this.#keep(defaults);
    for (const [id, environment] of config.environments) {
      const subject = subjectOf(id);
      const unchanged = previous.get(subject)?.documents_hash === documentHash(environment);
      previous.delete(subject);
      if (unchanged) continue;
      this.store.run('REPLACE INTO wanted VALUES (?, ?, NULL, ?)', subject, documentHash(environment), defaults.hash);
      changed(subject);
    }
    for (const plugin of previous.keys()) {
      this.store.run('DELETE FROM wanted WHERE plugin = ?', plugin);
      changed(plugin);
    }

    this.#lastValid.set({ commit, default_judges: defaults.hash });
  }

  #keep(judges: Judges): void {
    this.store.run('INSERT OR IGNORE INTO judges VALUES (?, ?)', judges.hash, JSON.stringify(judges));
  }

  /** The first meeting counts, except that meeting in a commit that changed only one of the two clears it for good. */
  #meet({ id, sha256 }: Manifest, judges: Judges, commit: string, earlier: string | null): void {
    const sql = `INSERT INTO meetings VALUES (?, ?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET earlier_judges_hash = NULL WHERE excluded.earlier_judges_hash IS NULL`;
    this.store.run(sql, id, sha256, judges.hash, commit, earlier);
  }

  earlierJudges({ id, sha256 }: Manifest, judges: Judges): EarlierJudges | undefined {
    const sql = `SELECT json_object('commit', config_commit, 'judges', json(documents))
      FROM meetings JOIN judges ON hash = earlier_judges_hash WHERE plugin = ? AND sha256 = ? AND judges_hash = ?`;
    return this.store.parsed<EarlierJudges>(sql, id, sha256, judges.hash)[0];
  }

  /** Notes that what these commits ask of the plugin is not applied. */
  owe(plugin: string, commits: string[]): void {
    for (const commit of commits)
      this.store.run('INSERT OR IGNORE INTO unapplied (plugin, config_commit) VALUES (?, ?)', plugin, commit);
  }

  unapplied(plugin: string): { commit: string; sequence: number }[] {
    return this.store.rows(
      'SELECT config_commit AS "commit", sequence FROM unapplied WHERE plugin = ? ORDER BY sequence',
      plugin,
    );
  }

  pluginsWithUnapplied(): string[] {
    return this.store.values('SELECT DISTINCT plugin FROM unapplied');
  }

  applied(plugin: string): void {
    this.store.run('DELETE FROM unapplied WHERE plugin = ?', plugin);
  }
}
