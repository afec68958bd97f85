// Turns planned changes into a frozen proposal: checks their documents, then finds and stores their bytes.
import { isAddress } from '../../schemas/address.js';
import type { Manifest, Verifier } from '../../schemas/documents.js';
import { problem, problemOf, StationError, type Problem } from '../../schemas/errors.js';
import type { Receipt } from '../../schemas/verifier.js';
import { label } from '../../station/registry/admission.js';
import type { Station } from '../../station/station.js';
import type { Verdicts } from '../ledger/verdicts.js';
import { addressProblem, readArtifact, type ArtifactFile, type Shelves } from '../load/artifact.js';
import { readSource, toolchainOf, toolchainProblem } from '../load/source.js';
import { manifestProblem } from '../plan/admission.js';
import { isCandidate, type Candidate, type Change } from '../plan/changes.js';
import { approvalKey, seats } from '../plan/judges.js';
import type { Batch } from '../plan/plan.js';
import { freeze, type Entrant, type Proposal } from '../plan/proposal.js';
import type { Objections } from './decide.js';

/** The trusted, valid commit that a pass works towards. */
export interface Head extends Shelves {
  commit: string;
}

export class Intake {
  readonly #storedVerifiers = new Set<Verifier>();

  constructor(
    private readonly station: Station,
    private readonly verdicts: Verdicts,
    private readonly head: Head,
  ) {}

  async freeze({ changes, environments }: Batch): Promise<Proposal | Objections> {
    const objections = this.checkDocuments(changes);
    if (objections.size > 0) return objections;
    const entrants: Entrant[] = [];
    for (const candidate of changes.filter(isCandidate)) {
      try {
        const { grant } = candidate;
        if (!grant) continue;
        const toolchain = toolchainOf(this.head.config, candidate.manifest);
        entrants.push({ ...candidate, grant, receipt: await this.#gather(candidate), ...(toolchain && { toolchain }) });
      } catch (error) {
        if (!(error instanceof StationError)) throw error;
        objections.set(candidate.plugin, problemOf(error));
      }
    }
    return objections.size > 0
      ? objections
      : freeze({ entrants, removals: changes.filter((change) => change.action === 'remove'), environments });
  }

  /** Judges each manifest against the station as it would be after the whole proposal. */
  checkDocuments(changes: Change[]): Objections {
    const { registry } = this.station;
    const { config } = this.head;
    const moving = new Map(changes.map((change) => [change.plugin, change]));
    const claimed = new Map<string, string>();
    const rivalFor = (command: string): string | undefined => {
      const owner = registry.owner(command);
      return owner !== undefined && !moving.has(owner) ? owner : claimed.get(command);
    };
    const unmet = ({ manifest }: Candidate): Problem | undefined => {
      const absent = manifest.requires.find(
        (plugin) => !moving.has(plugin) && (registry.serving(plugin)?.grant.disabled ?? true),
      );
      if (absent === undefined) return undefined;
      return problem(
        'requirement_unmet',
        `${label(manifest)} requires ${absent}, which does not serve`,
        config.locate(manifest, 'requires', absent),
      );
    };

    const objections: Objections = new Map();
    for (const candidate of changes.filter(isCandidate)) {
      const found =
        manifestProblem(config, candidate.manifest, rivalFor) ??
        toolchainProblem(config, candidate.manifest) ??
        unmet(candidate);
      if (found) objections.set(candidate.plugin, found);
      for (const command of candidate.manifest.commands) claimed.set(command, candidate.plugin);
    }
    return objections;
  }

  /** What was downloaded once is not asked for again. A file is read each time, so that a stale pin is noticed. */
  async #bytesOf(pinned: Manifest | Verifier): Promise<ArtifactFile> {
    const { artifacts } = this.station;
    const held =
      isAddress(pinned.artifact) && !addressProblem(this.head.config, pinned) && artifacts.isIntact(pinned.sha256);
    return held ? { bytes: artifacts.get(pinned.sha256).read(), blob: null } : readArtifact(this.head, pinned);
  }

  async #gather({ manifest, grant, judges }: Candidate): Promise<Receipt> {
    const { artifacts } = this.station;
    const { commit, tree } = this.head;
    // R10. Going back needs nothing but what the station already holds.
    const approval = this.verdicts.approval(approvalKey(manifest, grant, judges));
    if (approval && artifacts.isIntact(manifest.sha256)) return approval.receipt;

    for (const { verifier } of seats(judges, manifest)) {
      if (this.#storedVerifiers.has(verifier)) continue;
      artifacts.put((await this.#bytesOf(verifier)).bytes);
      this.#storedVerifiers.add(verifier);
    }
    const { bytes, blob } = await this.#bytesOf(manifest);
    const source = manifest.source ? await readSource(tree, manifest.source.path) : null;
    artifacts.put(bytes);
    const { artifact, sha256 } = manifest;
    return {
      commit,
      artifact,
      blob,
      sha256,
      size: bytes.length,
      source: source && { path: source.path, sha256: source.sha256 },
      ...(source && { source_files: Object.fromEntries(source.files.map((file) => [file.path, file.sha256])) }),
    };
  }
}
