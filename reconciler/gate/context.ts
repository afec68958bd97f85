// What the steps of the gate share.
import type { Verifier } from '../../schemas/documents.js';
import type { Mutex, Semaphore } from '../../schemas/semaphore.js';
import type { Station } from '../../station/station.js';
import type { Ledger } from '../ledger/ledger.js';
import type { ArtifactSources } from '../load/artifact.js';
import type { BuildSource } from '../verify/toolchain.js';
import type { StoreSmallArtifact } from './small-artifacts.js';
import type { Switches } from './switches.js';

/** The trusted commit that a pass works towards, with its config. */
export interface Head extends ArtifactSources {
  commit: string;
}

export type GateEvent =
  | { type: 'verifying'; plugin: string; version: string; verifier: string }
  /** A generation has started its probation, so its health probes must start too. */
  | { type: 'probation'; plugin: string };

/** Whoever asked for a pass. */
export interface PassContext {
  /** Stops the pass. */
  signal: AbortSignal;
  emit: (event: GateEvent) => void;
}

export interface GateDeps {
  station: Station;
  ledger: Ledger;
  build: BuildSource;
}

/** One plan for one head. A pass starts another round whenever a newer commit is trusted. */
export interface Round {
  head: Head;
  isCurrent(): boolean;
  /** `Ledger.rollbacks` when the plan was made. */
  rollbacks: number;
}

/** A round whose proposals the queue has started. */
export interface RunningRound extends Round {
  storeSmallArtifact: StoreSmallArtifact;
}

/** What one proposal is given on its way through the gate. */
export interface GateContext extends GateDeps, PassContext {
  /** Waits until the proposal is part of the plan for the newest trusted commit. It rejects if that plan drops it. */
  currentRound: () => Promise<RunningRound>;
  /** Lets another proposal start, once this one has only its switch left. */
  leaveSlot: () => void;
  /** Proposals are verified side by side, but switch one at a time. */
  switches: Switches;
  /** For the admissions and verifications of all proposals, while live calls are coming in. */
  stepTurns: Mutex;
  /** The verifiers whose bytes this pass has already stored. */
  storedVerifiers: Set<Verifier>;
  /** By verifier. One that hangs on every plugin must leave room for the others. */
  verifierSlots(id: string): Semaphore;
}
