// What a verifier is given, and what its two services answer.
import type { Contract, Description, Grant, Manifest, Suite } from './documents.js';
import type { Json } from './json.js';
import type { Message, RunEvent } from './run.js';

export interface VerifierInput {
  proposal_hash: string;
  plugin: Manifest;
  grant: Grant;
  contract: Contract;
  before: Manifest | null;
  config: Record<string, Json>;
}

/** The station's own record of where it got an artifact, and what it measured there. */
export interface Receipt {
  commit: string;
  artifact: string;
  /** The id of the file's content in git; null if it was downloaded. */
  blob: string | null;
  sha256: string;
  size: number;
  /** The declared source folder as found in that commit; null if none is declared or it is not there. */
  source: { path: string; sha256: string } | null;
  /** The digest of each of that folder's files, by path, so that a successor can be compared without the commit. */
  source_files?: Record<string, string>;
}

export interface SourceFile {
  /** Relative to the source folder. */
  path: string;
  sha256: string;
  size: number;
}

export interface SourceChange {
  path: string;
  change: 'added' | 'modified' | 'removed';
}

/** The answers of the `evidence` service, by the request's `get`. Bytes are base64. */
export interface Evidence {
  /** `sha256` and `size` are measured from the stored bytes when asked. */
  artifact: { sha256: string; size: number; receipt: Receipt };
  artifact_bytes: string;
  source: {
    path: string;
    sha256: string;
    /** The config commit that it was read from. */
    ref: string;
    /** The folder's id in git. */
    tree: string;
    files: SourceFile[];
    /** Since the source of the generation that serves; null if there is none, or its files are not known. */
    changes: SourceChange[] | null;
  } | null;
  source_file: string;
  suite: Suite | null;
  snapshot: { generation: number; policy_revision: number; plugin: Manifest; grant: Grant } | null;
}

/** The answer of a `toolchain` service. `exit_code` is null if a signal ended it. Long output keeps only its end. */
export interface ToolchainAnswer {
  exit_code: number | null;
  stdout: string;
  stderr: string;
}

export interface ProbedRun {
  id: string;
  state: string;
  events: RunEvent[];
  /** The conversation, as replaying the events gives it. */
  messages: Message[];
}

export interface ProbeFailure {
  code: string;
  message: string;
}

/** What a candidate can newly do. `state` is a loss of most of an MCP server's state, and `fails` a call that worked before. */
export type EffectKind =
  | 'field'
  | 'address'
  | 'host'
  | 'request'
  | 'header'
  | 'state'
  | 'write'
  | 'remove'
  | 'read'
  | 'refused'
  | 'fails';

export type NotReplayed = 'too_large' | 'not_granted' | 'out_of_time' | 'connections' | 'unanswered' | 'not_reproduced';

/** Its three names are `command`, `name` and `place`. One that stands neither in the artifact nor in the config is null. */
export interface ReplayDifference {
  kind: EffectKind;
  command: string;
  name: string | null;
  /** Of the request that it is part of. */
  method: string | null;
  place: string | null;
  calls: number;
  /** What accepts it, under `accept` in the plugin's suite. */
  line: string;
}

export interface Comparison {
  /** Why there is nothing to compare, if so. */
  skipped: 'no_station' | 'first_install' | 'remote' | 'same_code' | null;
  counts: {
    calls: number;
    alike: number;
    /** Calls that did nothing new, but gave another output, or sent or wrote other values. */
    changed: number;
    not_replayed: Partial<Record<NotReplayed, number>>;
    /** The differences that the suite accepts, and by kind those that it does not. */
    accepted: number;
    differences: Partial<Record<EffectKind, number>>;
  };
  /** The gravest of the latter. */
  first: ReplayDifference | null;
}

/** The answers of the `probe` service, by the request's `do`. One disposable station lasts for one `verify` call. */
export interface Probe {
  /** Admits the subject under its own grant, and puts it in place of whatever served. */
  install: { error: ProbeFailure | null };
  remove: null;
  /** Has the loop that serves drive a run, or go on with a paused one, against a scripted model and the probe's own tools. */
  run: ProbedRun & { requests: { model: string; messages: Message[] }[] };
  /** Plays the station's samples of live calls to the predecessor and the candidate. It needs `uses_samples`. */
  compare: Comparison;
  /** Reads a run back from the store. */
  replay: ProbedRun;
  /** Runs the candidate's toolchain on a copy of its source. `sha256` is of the entry, if a build that succeeded wrote it. */
  build: ToolchainAnswer & { sha256: string | null; error: ProbeFailure | null };
  /** Asks whatever serves to describe itself, in a fresh instance; null if nothing serves. `from_pins` marks an MCP server that needs the network for that. */
  describe: {
    sha256: string;
    generation: number;
    description: Description | null;
    from_pins?: true;
    error: ProbeFailure | null;
  } | null;
  /** Calls through the routes, in a new allocation that starts with the request's `files`. */
  invoke: {
    /** The digest of what answered; null if the command has no route. */
    sha256: string | null;
    output: Json;
    error: ProbeFailure | null;
    /** The allocation's text files after the call. */
    files: Record<string, string>;
    fuel: number;
  };
}

/** The `host` argument of a JavaScript verifier's `invoke`. */
export interface VerifierHost {
  call<Get extends keyof Evidence>(service: 'evidence', request: { get: Get; [key: string]: Json }): Evidence[Get];
  call<Do extends keyof Probe>(service: 'probe', request: { do: Do; [key: string]: Json }): Probe[Do];
}
