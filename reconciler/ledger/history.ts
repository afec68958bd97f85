// What R5 and R6 need to know about past commits. Each commit is read once, when it is first trusted, so
// a pass costs nothing for the history behind it, and the answers outlive a mirror that is lost or rewritten.
import type { Contract, Manifest, Service } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import { Setting } from '../../station/store/setting.js';
import type { Store } from '../../station/store/store.js';
import { changedPlugins, type Config } from '../load/config.js';
import { documentHash } from '../load/document-hash.js';
import type { EarlierJudges } from '../plan/changes.js';
import { type Judges, judgesOf, withToolchain } from '../plan/judges.js';
import { environmentSubject, parseSubject, pluginSubject, type Subject } from '../plan/subject.js';

/** What the last valid commit says of one subject. */
interface Desired {
  subject: Subject;
  documents_hash: string;
  sha256: string | null;
  judges_hash: string;
}

interface LastValid {
  commit: string;
  default_judges: string;
  toolchains?: Service[];
  builder_contracts?: Contract[];
}

/** The commits, oldest first, that changed a subject since the last valid commit. */
export type Blame = (subject: Subject) => string[];

function pluginsOf({ plugins, grants, invalid }: Config): Set<string> {
  return new Set([...plugins.keys(), ...grants.keys(), ...invalid.keys()]);
}

/** Every environment, and each plugin whose documents or judges may differ between two configs. Undefined if any may. */
function differing(before: Config, after: Config): Subject[] | undefined {
  const plugins = changedPlugins(before, after);
  const environments = new Set([...before.environments.keys(), ...after.environments.keys()]);
  return plugins && [...[...plugins].map(pluginSubject), ...[...environments].map(environmentSubject)];
}

export class History {
  #latest: { commit: string; config: Config } | undefined;
  readonly #lastValid: Setting<LastValid>;

  constructor(private readonly store: Store) {
    this.#lastValid = new Setting(store, 'last_valid');
  }

  lastValid(): string | undefined {
    return this.#lastValid.get()?.commit;
  }

  /** The last valid commit, if format 1 recorded it, and so without its toolchains and builders' contracts. */
  lastValidOfFormat1(): string | undefined {
    const last = this.#lastValid.get();
    return last?.toolchains ? undefined : last?.commit;
  }

  /** The contract as the last valid commit has it, if a builder's Service names it. */
  builderContract(id: string): Contract | undefined {
    return this.#lastValid.get()?.builder_contracts?.find((contract) => contract.id === id);
  }

  /** The config of the last valid commit, if it is still in memory. */
  #known(): { commit: string; config: Config } | undefined {
    return this.#latest?.commit === this.lastValid() ? this.#latest : undefined;
  }

  /** The plugins in which `config` may differ from `commit`. Undefined unless that is the last valid commit, and still in memory. */
  changedSince(commit: string | undefined, config: Config): Set<string> | undefined {
    const known = this.#known();
    return known && known.commit === commit ? changedPlugins(known.config, config) : undefined;
  }

  /** Records the next valid commit. The first has nothing before it, so it links nothing and faces no earlier judges. */
  advance(commit: string, config: Config, blame: Blame): void {
    const last = this.#lastValid.get();
    // If the last valid config is still in memory, only the subjects that differ from it need looking up.
    const known = this.#known();
    const subjects = known && differing(known.config, config);
    const rows = subjects
      ? this.store.rows<Desired>(
          'SELECT * FROM desired WHERE subject IN (SELECT value FROM json_each(?))',
          JSON.stringify(subjects),
        )
      : this.store.rows<Desired>('SELECT * FROM desired');
    const previous = new Map(rows.map((row) => [row.subject, row]));
    this.#latest = { commit, config };
    const defaults = judgesOf(config);
    this.#keep(defaults);

    const written = subjects ?? [
      ...[...pluginsOf(config)].map(pluginSubject),
      ...[...config.environments.keys()].map(environmentSubject),
    ];
    for (const subject of new Set([...written, ...previous.keys()])) {
      const before = previous.get(subject);
      const { kind, id } = parseSubject(subject);
      const environment = config.environments.get(id);
      const now =
        kind === 'plugin'
          ? this.#advancePlugin(id, commit, config, before, last)
          : environment && { documents_hash: documentHash(environment), sha256: null, judges_hash: defaults.hash };
      if (!now) this.store.run('DELETE FROM desired WHERE subject = ?', subject);
      else if (!same({ subject, ...now }, before))
        this.store.run(
          'REPLACE INTO desired VALUES (?, ?, ?, ?)',
          subject,
          now.documents_hash,
          now.sha256,
          now.judges_hash,
        );
      if (last && before?.documents_hash !== now?.documents_hash) this.markUnapplied(subject, blame(subject));
    }
    const toolchains = [...config.services.values()].filter(({ toolchain }) => toolchain);
    const builder_contracts = [...config.services.values()].flatMap(
      ({ builder }) => config.contracts.get(builder?.contract ?? '') ?? [],
    );
    this.#lastValid.set({ commit, default_judges: defaults.hash, toolchains, builder_contracts });
  }

  /** Records which judges the plugin's bytes are paired with, and gives its new row. */
  #advancePlugin(
    plugin: string,
    commit: string,
    config: Config,
    before: Desired | undefined,
    last: LastValid | undefined,
  ): Omit<Desired, 'subject'> | undefined {
    const [manifest, grant] = [config.plugins.get(plugin), config.grants.get(plugin)];
    const invalid = config.invalid.get(plugin);
    if (!manifest && !grant && !invalid) return undefined;
    const documents_hash = `${invalid?.content_ids.join('') ?? documentHash(manifest)}/${documentHash(grant)}`;
    const judges = judgesOf(config, plugin);
    const earlierHash = before?.judges_hash ?? last?.default_judges;
    if (before?.judges_hash !== judges.hash) this.#keep(judges);
    // For R6, commits with an invalid manifest count as one with the commit that mends it.
    if (invalid) return { documents_hash, sha256: before?.sha256 ?? null, judges_hash: earlierHash ?? judges.hash };

    const newBytes = before?.sha256 !== manifest?.sha256;
    if (manifest && (newBytes || before?.judges_hash !== judges.hash)) {
      const earlier = newBytes && earlierHash ? this.#judgesBefore(judges, earlierHash, last) : judges;
      if (earlier.hash !== judges.hash) this.#keep(earlier);
      this.#pair(manifest, judges, commit, earlier.hash === judges.hash ? null : earlier.hash);
    }
    return { documents_hash, sha256: manifest?.sha256 ?? null, judges_hash: judges.hash };
  }

  /** The judges that the plugin had before. If it had no toolchain then, the one that it names now stands in, as that was. */
  #judgesBefore(judges: Judges, hash: string, last: LastValid | undefined): Judges {
    if (hash === judges.hash) return judges;
    const [earlier = judges] = this.store.parsed<Judges>('SELECT documents FROM judges WHERE hash = ?', hash);
    const { toolchain } = judges;
    return withToolchain(
      earlier,
      toolchain && (earlier.toolchain ?? last?.toolchains?.find(({ id }) => id === toolchain.id) ?? toolchain),
    );
  }

  #keep(judges: Judges): void {
    this.store.run('INSERT OR IGNORE INTO judges VALUES (?, ?)', judges.hash, JSON.stringify(judges));
  }

  /** Records the commit in which bytes were first paired with judges. A later commit that changes only one of the two clears them. */
  #pair({ id, sha256 }: Manifest, judges: Judges, commit: string, earlier: string | null): void {
    const sql = `INSERT INTO first_pairings VALUES (?, ?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET earlier_judges_hash = NULL WHERE excluded.earlier_judges_hash IS NULL`;
    this.store.run(sql, id, sha256, judges.hash, commit, earlier);
  }

  /** Naming a toolchain later does not clear bytes that came with their other judges. */
  earlierJudges({ id, sha256 }: Manifest, judges: Judges): EarlierJudges | undefined {
    const sql = `SELECT json_object('commit', config_commit, 'judges', json(documents))
      FROM first_pairings JOIN judges ON hash = earlier_judges_hash WHERE plugin = ? AND sha256 = ? AND judges_hash IN (?, ?)`;
    const hashes = [judges.hash, withToolchain(judges, undefined).hash];
    const [found] = this.store.parsed<EarlierJudges>(sql, id, sha256, ...hashes);
    return found && { ...found, judges: withToolchain(found.judges, found.judges.toolchain ?? judges.toolchain) };
  }

  /** Notes that what these commits ask of the subject is not applied. */
  markUnapplied(subject: Subject, commits: string[]): void {
    for (const commit of commits)
      this.store.run('INSERT OR IGNORE INTO unapplied (subject, config_commit) VALUES (?, ?)', subject, commit);
  }

  unapplied(subject: Subject): { commit: string; sequence: number }[] {
    return this.store.rows(
      'SELECT config_commit AS "commit", sequence FROM unapplied WHERE subject = ? ORDER BY sequence',
      subject,
    );
  }

  unappliedCommits(subject: Subject): string[] {
    return this.unapplied(subject).map(({ commit }) => commit);
  }

  subjectsWithUnapplied(): Subject[] {
    return this.store.values('SELECT DISTINCT subject FROM unapplied');
  }

  applied(subject: Subject): void {
    this.store.run('DELETE FROM unapplied WHERE subject = ?', subject);
  }
}
