// K12. The samples that a station keeps of its live calls, and what their last replays found. Both go with their call's input.
import { sha256 } from '../../schemas/digest.js';
import type { Grant, Manifest } from '../../schemas/documents.js';
import { isStorageFault, nextAfter, type Problem, problemOf } from '../../schemas/errors.js';
import { parseExact, stringifyExact } from '../../schemas/exact-json.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import { isRemote } from '../../schemas/remote.js';
import type { ClientChannel } from '../ports/mcp.js';
import { Setting } from '../store/setting.js';
import type { Store } from '../store/store.js';
import type { CallWorkspace } from '../workspace/call-workspace.js';
import { SampleDraft } from './draft.js';
import type { Sample } from './sample.js';
import { isWanted, type KeptSample, type SampleTraits, shapeOf, surplus } from './selection.js';

/** For each contract that has a verifier which uses samples: the claims under which it applies, or null for always. */
export interface SampledContracts {
  default_contract: string;
  claims: [contract: string, claim: string | null][];
}

interface EndedCall {
  id: string;
  plugin: string;
  error: Problem | null;
}

const KEPT = 'SELECT invocation, command, shape, input_hash, failed, size, taken_at FROM samples WHERE plugin = ?';

/** Such an end says nothing of what the call does. */
const isCutShort = (error: Problem): boolean =>
  ['cancelled', 'timed_out'].includes(error.code) || nextAfter(error) === 'wait';

export class Samples {
  readonly contracts: Setting<SampledContracts>;

  constructor(private readonly store: Store) {
    this.contracts = new Setting(store, 'sampled_contracts');
  }

  isSampled(manifest: Manifest, { contract }: Grant): boolean {
    const { default_contract, claims = [] } = this.store.remembered('sampled', () => this.contracts.get()) ?? {};
    const applies = ([id, claim]: (typeof claims)[number]): boolean =>
      id === (contract ?? default_contract) && (claim === null || manifest.claims.includes(claim));
    return !isRemote(manifest) && claims.some(applies);
  }

  /** Undefined unless the call is worth a sample. An operator's own call always is, so that it can be made a regression case. */
  begin(
    { manifest, grant }: { manifest: Manifest; grant: Grant },
    { command, input, caller, client }: { command: string; input: Json; caller: string; client?: ClientChannel },
    inputText: string,
    workspace: CallWorkspace,
    keepsData: () => boolean,
  ): { draft: SampleDraft; end(recorded: EndedCall): void } | undefined {
    if (!this.isSampled(manifest, grant) || !keepsData()) return undefined;
    const traits = { command, shape: shapeOf(input), input_hash: sha256(inputText) };
    const kept = this.store.rows<KeptSample>(`${KEPT} AND command = ? ORDER BY rowid DESC`, manifest.id, command);
    if (!caller.startsWith('cli:') && !isWanted(traits, kept)) return undefined;
    const draft = new SampleDraft({ input, features: client?.features ?? [] }, workspace.rules, workspace.path);
    return {
      draft,
      end: (recorded) => {
        if (keepsData()) this.#keep(recorded, traits, draft.finish(inputText.length));
      },
    };
  }

  /** A call that was too large leaves a row without a sample, so that a replay can say so. */
  #keep({ id, plugin, error }: EndedCall, traits: SampleTraits, sample: Sample | undefined): void {
    if (error && isCutShort(error)) return;
    const text = sample ? stringifyExact(sample) : null;
    const row = {
      invocation: id,
      plugin,
      ...traits,
      failed: Number(error !== null),
      size: Buffer.byteLength(text ?? ''),
    };
    try {
      this.store.unsyncedTransaction(() => {
        this.store.insert('samples', { ...row, taken_at: new Date().toISOString(), sample: text });
        for (const { invocation } of surplus(this.of(plugin)))
          this.store.run('DELETE FROM samples WHERE invocation = ?', invocation);
      });
    } catch (failure) {
      // The call has been recorded, so its caller must get its answer.
      if (!isStorageFault(problemOf(failure))) throw failure;
    }
  }

  /** Newest first. */
  of(plugin: string): KeptSample[] {
    return this.store.rows(`${KEPT} ORDER BY rowid DESC`, plugin);
  }

  get(invocation: string): Sample | 'too_large' | undefined {
    const [text] = this.store.values<string | null>('SELECT sample FROM samples WHERE invocation = ?', invocation);
    return text === null ? 'too_large' : text === undefined ? undefined : (parseExact(text) as unknown as Sample);
  }

  /** For when a server's state is cleared, of which its samples hold copies. */
  forgetStates(plugin: string): void {
    this.store.erase(() => {
      this.store.run(`DELETE FROM samples WHERE plugin = ? AND json_array_length(sample, '$.state') > 0`, plugin);
      this.store.run('DELETE FROM replay_findings WHERE plugin = ?', plugin);
    });
  }

  /** For when an allocation's files are discarded, of which the samples of its calls hold copies. */
  forgetAllocation(name: string): void {
    this.store.erase(() => {
      for (const table of ['samples', 'replay_findings'])
        this.store.run(
          `DELETE FROM ${table} WHERE (SELECT allocation FROM invocations WHERE id = invocation) = ?`,
          name,
        );
    });
  }

  /** They replace those of an earlier replay of the same bytes. Only the findings on a plugin's latest few candidates are kept. */
  keepFindings({ id, version, sha256: digest }: Manifest, findings: { invocation: string }[]): void {
    const at = new Date().toISOString();
    this.store.transaction(() => {
      this.store.run('DELETE FROM replay_findings WHERE plugin = ? AND sha256 = ?', id, digest);
      const sql = 'INSERT INTO replay_findings SELECT id, ?, ?, ? FROM invocations WHERE id = ? AND data IS NULL';
      for (const finding of findings)
        this.store.run(
          sql,
          id,
          digest,
          JSON.stringify({ at, version, sha256: digest, ...finding }),
          finding.invocation,
        );
      const latest =
        'SELECT sha256 FROM replay_findings WHERE plugin = ? GROUP BY sha256 ORDER BY max(rowid) DESC LIMIT ?';
      this.store.run(
        `DELETE FROM replay_findings WHERE plugin = ? AND sha256 NOT IN (${latest})`,
        id,
        id,
        LIMITS.replay_candidates,
      );
    });
  }

  /** Oldest first. */
  findings<Finding>(plugin: string): (Finding & Pick<Manifest, 'version' | 'sha256'> & { at: string })[] {
    return this.store.parsed('SELECT finding FROM replay_findings WHERE plugin = ? ORDER BY rowid', plugin);
  }
}
