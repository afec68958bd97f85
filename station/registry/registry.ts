import { type Description, type Grant, type Manifest, RESOLVE, type RuntimeName } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { Receipt } from '../../schemas/verifier.js';
import type { Store } from '../store/store.js';
import { KeptSnapshot } from './kept-snapshot.js';
import { Revocations } from './revocations.js';
import { goesBackTo, oneStepBack } from './way-back.js';

/** What one plugin serves with. `commit` is the config commit that last changed any of it. */
export interface Serving {
  generation: number;
  policy_revision: number;
  commit: string;
  manifest: Manifest;
  grant: Grant;
  /** Set if a library caller added it to a run. It then has no route. */
  guest?: true;
}

/** What serves, by plugin. */
export type Snapshot = Map<string, Serving>;

export interface GenerationSummary extends Pick<Manifest, 'version' | 'sha256'> {
  generation: number;
  installed_at: string;
  commit: string | null;
}

/** One plugin's part of a switch. Without `to`, the plugin stops serving. */
export interface Move {
  /** Set if a removal undoes the plugin's arrival, which then leaves no predecessor to go back to. */
  undoes?: true;
  plugin: string;
  to?: { generation: number; grant: Grant };
}

/** Each row is one JSON text, which is much quicker to read than its columns are. */
const SERVING = `
  SELECT format('{"generation":%d,"policy_revision":%d,"commit":%s,"manifest":%s,"grant":%s}',
    generation, revision, json_quote(serving.config_commit), manifest, grant)
  FROM serving JOIN generations USING (plugin, generation) JOIN policies USING (plugin)
  WHERE revision = (SELECT max(revision) FROM policies WHERE plugin = serving.plugin)`;

/** Generations, policy revisions and routes. Generations and revisions are numbered per plugin, and never change. */
export class Registry {
  readonly revocations: Revocations;
  #kept: KeptSnapshot | undefined;

  constructor(private readonly store: Store) {
    this.revocations = new Revocations(store);
  }

  /** Read the result at once, since the next call may change it. */
  snapshot(): Snapshot {
    const all = (): Snapshot => new Map(this.#where('TRUE').map((serving) => [serving.manifest.id, serving]));
    if (this.store.inTransaction) return all();
    return (this.#kept ??= new KeptSnapshot(this.store, { all, one: (plugin) => this.#one(plugin) })).get();
  }

  serving(plugin: string): Serving | undefined {
    return this.store.remembered(`serving ${plugin}`, () => this.#one(plugin));
  }

  #one(plugin: string): Serving | undefined {
    return this.#where('plugin = ?', plugin)[0];
  }

  #where(condition: string, ...parameters: string[]): Serving[] {
    return this.store.parsed(`${SERVING} AND ${condition}`, ...parameters);
  }

  description(plugin: string, generation: number): Description {
    const [found] = this.store.parsed<Description>(
      'SELECT description FROM generations WHERE plugin = ? AND generation = ?',
      plugin,
      generation,
    );
    return found ?? { api_version: 1, commands: [] };
  }

  /** Newest first. `commit` is the one in which the station found its bytes. */
  generations(plugin: string, limit: number): GenerationSummary[] {
    const sql = `SELECT generation, manifest ->> 'version' AS version, sha256, installed_at, receipt ->> 'commit' AS "commit"
      FROM generations WHERE plugin = ? ORDER BY generation DESC LIMIT ?`;
    return this.store.rows(sql, plugin, limit);
  }

  /** The plugin that a command leads to. */
  owner(command: string): string | undefined {
    return this.store.values<string>('SELECT plugin FROM routes WHERE command = ?', command)[0];
  }

  /** Some routed commands, those that start most like `command` first. */
  commandsNear(command: string): string[] {
    const sql = 'SELECT command FROM routes ORDER BY substr(command, 1, 4) != substr(?, 1, 4), command LIMIT 8';
    return this.store.values(sql, command);
  }

  keepsData(plugin: string): boolean {
    return this.currentGrant(plugin)?.keep_data !== false;
  }

  /** The grant outlives the plugin's removal, so that calls still in flight have one. */
  currentGrant(plugin: string): Grant | undefined {
    const sql = 'SELECT grant FROM policies WHERE plugin = ? ORDER BY revision DESC LIMIT 1';
    return this.store.remembered(`grant ${plugin}`, () => this.store.parsed<Grant>(sql, plugin)[0]);
  }

  /** The current grant of each plugin that serves or may be a guest, and of `others`. `among` limits that to some plugins. */
  grantsInUse(others: string[], among?: Set<string>): Grant[] {
    const snapshot = this.snapshot();
    const rest = new Set([...this.store.values<string>('SELECT plugin FROM guests'), ...others]);
    return [...(among ?? new Set([...snapshot.keys(), ...rest]))].flatMap(
      (plugin) => snapshot.get(plugin)?.grant ?? (rest.has(plugin) ? (this.currentGrant(plugin) ?? []) : []),
    );
  }

  /** The current policy of a plugin that has a grant in git and no manifest there. */
  guestPolicy(plugin: string): Pick<Serving, 'grant' | 'policy_revision' | 'commit'> | undefined {
    const sql = `SELECT json_object('grant', json(grant), 'policy_revision', revision, 'commit', config_commit)
      FROM guests JOIN policies USING (plugin) WHERE plugin = ? ORDER BY revision DESC LIMIT 1`;
    return this.store.parsed<Serving>(sql, plugin)[0];
  }

  /** The digests of all the bytes that runs have added under this id. */
  guestArtifacts(plugin: string): string[] {
    return this.store.values(`SELECT DISTINCT sha256 FROM generations WHERE plugin = ? AND receipt = 'null'`, plugin);
  }

  /** Makes these the only grants that guests can use. */
  setGuests(grants: Grant[], commit: string): void {
    const plugins = JSON.stringify(grants.map(({ plugin }) => plugin));
    this.store.run('DELETE FROM guests WHERE plugin NOT IN (SELECT value FROM json_each(?))', plugins);
    this.store.run('INSERT OR IGNORE INTO guests SELECT value FROM json_each(?)', plugins);
    for (const grant of grants) this.revise(grant, commit);
  }

  /** The member as it is now: what serves under its id or, for a guest, its own generation under the current policy. */
  latestOf(member: Serving): Serving | undefined {
    if (!member.guest) return this.serving(member.manifest.id);
    const policy = this.guestPolicy(member.manifest.id);
    return policy && { ...member, ...policy };
  }

  /** The runtime of the generation that serves, or else of the newest. */
  runtimeOf(plugin: string): RuntimeName {
    const sql = `SELECT manifest ->> 'runtime' FROM generations LEFT JOIN serving USING (plugin, generation)
      WHERE plugin = ? ORDER BY serving.config_commit IS NULL, generation DESC LIMIT 1`;
    return this.store.values<RuntimeName>(sql, plugin)[0] ?? 'javascript';
  }

  withHealth(): Serving[] {
    return this.#where(`manifest -> 'health' IS NOT NULL`);
  }

  servesArtifact(sha256: string): boolean {
    const sql = 'SELECT 1 FROM generations JOIN serving USING (plugin, generation) WHERE sha256 = ?';
    return this.store.row(sql, sha256) !== undefined;
  }

  /** Whether these bytes are stopped: their plugin is revoked, and they serve or did when it was revoked. */
  isRevokedArtifact({ id, sha256 }: Manifest): boolean {
    const revocation = this.revocations.of(id);
    return revocation !== undefined && [this.serving(id)?.manifest.sha256, ...revocation.digests].includes(sha256);
  }

  oneStepBack(plugin: string): Manifest | undefined {
    return oneStepBack(this.store, plugin);
  }

  /** Rebuilds the routes from the serving manifests, and gives the plugins whose routes were wrong. */
  repairRoutes(): string[] {
    const declared = `SELECT value AS command, plugin FROM serving JOIN generations USING (plugin, generation), json_each(manifest, '$.commands') WHERE value != '${RESOLVE}'`;
    const astray = this.store.values<string>(`
      SELECT plugin FROM (${declared} EXCEPT SELECT * FROM routes) UNION SELECT plugin FROM (SELECT * FROM routes EXCEPT ${declared})`);
    if (astray.length === 0) return [];
    this.store.run('DELETE FROM routes');
    this.store.run(`INSERT OR IGNORE INTO routes ${declared}`);
    return astray;
  }

  /** The receipt of each generation that serves, or of those of `plugins`. */
  receipts(plugins?: string[]): Map<string, Receipt> {
    const sql = 'SELECT json_array(plugin, json(receipt)) FROM serving JOIN generations USING (plugin, generation)';
    if (!plugins) return this.store.map(sql);
    return this.store.map(`${sql} WHERE plugin IN (SELECT value FROM json_each(?))`, JSON.stringify(plugins));
  }

  /**
   * What must stay the same for a generation to get the state and credentials of an earlier one: its package or address. Other
   * bytes have no name, so for them it is an unbroken line of upgrades.
   */
  lineage({ id, package: spec, url }: Manifest, generation: number): string {
    const named = url ?? spec?.replace(/(\[.*)?@[^@]*$/, '');
    const sql = 'SELECT origin FROM generations WHERE plugin = ? AND generation = ?';
    return (
      named ??
      this.store.remembered(`origin ${id} ${generation}`, () => this.store.values<string>(sql, id, generation)[0] ?? '')
    );
  }

  /** Bytes that have served before return to their line, and others continue the line that serves. */
  #originOf({ id, sha256 }: Manifest): string {
    const sql = `SELECT origin FROM generations LEFT JOIN serving USING (plugin, generation)
      WHERE plugin = ? AND (sha256 = ? OR (serving.plugin IS NOT NULL AND coalesce(manifest ->> 'package', manifest ->> 'url') IS NULL))
      ORDER BY sha256 != ?, generation DESC LIMIT 1`;
    return this.store.values<string>(sql, id, sha256, sha256)[0] ?? sha256;
  }

  /** Adds a generation that nothing leads to yet, and gives its number. */
  install(manifest: Manifest, description: Description, receipt: Receipt | null): number {
    const { id: plugin, sha256 } = manifest;
    const [last] = this.store.values<number | null>('SELECT max(generation) FROM generations WHERE plugin = ?', plugin);
    const generation = (last ?? 0) + 1;
    this.store.insert('generations', {
      plugin,
      generation,
      sha256,
      origin: this.#originOf(manifest),
      goes_back_to: goesBackTo(this.store, manifest),
      installed_at: new Date().toISOString(),
      manifest: JSON.stringify(manifest),
      receipt: JSON.stringify(receipt),
      description: JSON.stringify(description),
    });
    return generation;
  }

  /** Makes `grant` the plugin's current one, as a new policy revision if it differs. */
  revise(grant: Grant, commit: string): void {
    if (same(this.currentGrant(grant.plugin), grant)) return;
    this.store.run(
      'INSERT INTO policies SELECT ?, coalesce(max(revision), 0) + 1, ?, ?, ? FROM policies WHERE plugin = ?',
      grant.plugin,
      JSON.stringify(grant),
      commit,
      new Date().toISOString(),
      grant.plugin,
    );
    this.store.run('UPDATE serving SET config_commit = ? WHERE plugin = ?', commit, grant.plugin);
  }

  /** Moves every route and grant, or none. All old routes go first, so that plugins can trade commands. */
  switch(moves: Move[], commit: string): void {
    this.store.transaction(() => {
      for (const { plugin, to, undoes } of moves) {
        const sql =
          'REPLACE INTO predecessors SELECT plugin, generation FROM serving WHERE plugin = ? AND generation IS NOT ?';
        if (!undoes) this.store.run(sql, plugin, to?.generation ?? null);
        this.store.run('DELETE FROM serving WHERE plugin = ?', plugin);
      }
      for (const { plugin, to } of moves) {
        if (!to) continue;
        this.revise(to.grant, commit);
        this.store.run('DELETE FROM guests WHERE plugin = ?', plugin);
        this.store.run('INSERT INTO serving VALUES (?, ?, ?)', plugin, to.generation, commit);
        this.store.run(
          `INSERT INTO routes SELECT value, plugin FROM generations, json_each(manifest, '$.commands')
           WHERE plugin = ? AND generation = ? AND value != '${RESOLVE}'`,
          plugin,
          to.generation,
        );
      }
    });
  }
}
