// The lines of a call's record for what its processes do to files. A program opens thousands of files and many of them
// twice, so each use has one line, and none counts against `host_calls`.
import type { Code } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import type { FileUse } from '../workspace/call-workspace.js';
import type { EffectRecord, Effects } from './effects.js';

type Outcome = EffectRecord['outcome'];

const isRefusal = (outcome: Outcome): boolean => !['started', 'done', 'file_operation_failed'].includes(outcome);

export class FileUses {
  readonly #lines = new Map<string, EffectRecord>();
  /** Counted apart, so that a flood of reads cannot push a refusal out of the record. */
  readonly #counts = { reads: 0, refusals: 0 };

  constructor(private readonly effects: Effects) {}

  /** The line of a use. A change that has once been made stays `done`. */
  lineFor({ kind, target, to, bytes }: FileUse, outcome: Outcome): EffectRecord {
    const key = JSON.stringify([kind, target, to, isRefusal(outcome) && outcome]);
    const line = this.#lines.get(key) ?? { ...this.effects.next(kind, target), outcome };
    if (to !== undefined) line.to = clip(to, LIMITS.path_bytes);
    if (line.outcome !== 'done') line.outcome = outcome;
    line.bytes = bytes ?? line.bytes;
    this.#lines.set(key, line);
    return line;
  }

  note(use: FileUse, outcome: 'done' | Code = 'done'): void {
    const bounded = isRefusal(outcome) ? 'refusals' : use.kind === 'read' || use.kind === 'list' ? 'reads' : undefined;
    const full = bounded !== undefined && this.#counts[bounded] >= LIMITS.recorded_files;
    const known = this.#lines.size;
    const line = this.lineFor(
      full ? { kind: use.kind, target: '(further files, which are not listed)' } : use,
      outcome,
    );
    if (bounded && this.#lines.size > known) this.#counts[bounded]++;
    this.effects.journal.note(line);
  }
}
