// R9 and R10. Verdicts are kept, so that a rejection stands and going back is cheap.
import { hashOf } from '../../schemas/digest.js';
import { nextAfter, type Problem } from '../../schemas/errors.js';
import type { Receipt } from '../../schemas/verifier.js';
import type { Serving } from '../../station/registry/registry.js';
import type { Store } from '../../station/store/store.js';
import { approvalKey } from '../plan/judges.js';
import type { PreparedChange, Objections, Proposal } from '../plan/proposal.js';
import { pluginSubject } from '../plan/subject.js';
import { byPlugin, type Report } from '../verify/report.js';

export interface Refusal {
  /** Null if the proposal was refused before it was judged. Such a refusal is cheap to find again, so it is not kept. */
  proposal_hash: string | null;
  objections: Objections;
  reports: Report[];
  /** Whether the refusal rests on what other plugins serve, which an older proposal may yet change. */
  conflict?: boolean;
}

export interface Approval {
  proposal_hash: string;
  receipt: Receipt;
  reports: Report[];
}

/** One plugin's share of a rejected proposal. */
export interface Share {
  plugin: string;
  proposal_hash: string;
  problem: Problem | null;
  reports: Report[];
}

export class Verdicts {
  constructor(private readonly store: Store) {}

  approval(key: string): Approval | undefined {
    return this.store.parsed<Approval>('SELECT approval FROM approvals WHERE key = ?', key)[0];
  }

  /** The latest approval of these bytes. */
  approvalOfBytes(plugin: string, sha256: string): Approval | undefined {
    const sql = `SELECT approval FROM approvals WHERE plugin = ? AND approval ->> '$.receipt.sha256' = ? ORDER BY rowid DESC LIMIT 1`;
    return this.store.parsed<Approval>(sql, plugin, sha256)[0];
  }

  approvedIn(key: string): string | undefined {
    return this.store.values<string>(`SELECT approval ->> 'proposal_hash' FROM approvals WHERE key = ?`, key)[0];
  }

  isApproved(key: string): boolean {
    return this.store.values('SELECT 1 FROM approvals WHERE key = ?', key).length > 0;
  }

  approve(
    prepared: Omit<PreparedChange, 'action' | 'before' | 'earlier' | 'approved_in'>,
    proposal_hash: string,
    reports: Report[],
  ): void {
    const { plugin, manifest, grant, judges, receipt } = prepared;
    const approval: Approval = { proposal_hash, receipt, reports };
    const key = approvalKey(manifest, grant, judges);
    this.store.run('REPLACE INTO approvals VALUES (?, ?, ?)', key, plugin, JSON.stringify(approval));
  }

  rejection(inputsHash: string): Refusal | undefined {
    const shares = this.store.parsed<Share>(
      'SELECT refusal FROM rejections WHERE inputs_hash = ? ORDER BY plugin',
      inputsHash,
    );
    if (!shares[0]) return undefined;
    const objections = new Map(
      shares.flatMap(({ plugin, problem }) => (problem ? [[pluginSubject(plugin), problem] as const] : [])),
    );
    return { proposal_hash: shares[0].proposal_hash, objections, reports: shares.flatMap(({ reports }) => reports) };
  }

  /** Keeps the refusal if it rejects any plugin, and not merely makes it wait. Each rejected plugin loses its earlier approval. */
  reject(inputsHash: string, proposal: Proposal, { objections, reports }: Refusal): void {
    const failed = proposal.preparedChanges.filter(({ plugin }) => {
      const found = objections.get(pluginSubject(plugin));
      return found && nextAfter(found) === 'no';
    });
    if (failed.length === 0) return;
    for (const { manifest, grant, judges } of failed) {
      this.store.run('DELETE FROM approvals WHERE key = ?', approvalKey(manifest, grant, judges));
    }
    const grouped = byPlugin(reports);
    for (const { plugin } of [...proposal.preparedChanges, ...proposal.removals]) {
      const problem = objections.get(pluginSubject(plugin)) ?? null;
      this.#keep(inputsHash, { plugin, proposal_hash: proposal.hash, problem, reports: grouped.get(plugin) ?? [] });
    }
  }

  /** A manifest that failed on probation loses every approval of its bytes, and is refused under that grant in any proposal. */
  rejectForHealth({ manifest, grant }: Serving, proposal_hash: string, problem: Problem): void {
    this.#keep(hashOf([manifest, grant]), { plugin: manifest.id, proposal_hash, problem, reports: [] });
    const sql = `DELETE FROM approvals WHERE plugin = ? AND approval ->> '$.receipt.sha256' = ?`;
    this.store.run(sql, manifest.id, manifest.sha256);
  }

  #keep(key: string, share: Share): void {
    this.store.run('REPLACE INTO rejections VALUES (?, ?, ?)', key, share.plugin, JSON.stringify(share));
  }

  healthRejection({ preparedChanges }: Proposal): Refusal | undefined {
    return preparedChanges.map(({ manifest, grant }) => this.rejection(hashOf([manifest, grant]))).find(Boolean);
  }

  /** The latest rejections and rollbacks that were the plugin's own fault, newest first. */
  latestAgainst(plugin: string, limit: number): Share[] {
    const sql = `SELECT refusal FROM rejections WHERE plugin = ? AND refusal ->> 'problem' IS NOT NULL ORDER BY rowid DESC LIMIT ?`;
    return this.store.parsed(sql, plugin, limit);
  }

  /** Forgets every rejected proposal that holds `plugin`, or all of them. */
  forget(plugin: string | null): void {
    const sql =
      'DELETE FROM rejections WHERE inputs_hash IN (SELECT inputs_hash FROM rejections WHERE plugin = coalesce(?, plugin))';
    this.store.run(sql, plugin);
  }
}
