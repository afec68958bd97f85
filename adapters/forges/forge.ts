// What Stationmaster asks of a forge, and the little that differs from one forge to the next.

export const FORGE_KINDS = ['github', 'gitlab', 'gitea'] as const;
export type ForgeKind = (typeof FORGE_KINDS)[number];

export interface ForgeAddress {
  kind: ForgeKind;
  /** The root of the API, with no slash at its end. */
  api: string;
  /** OWNER/NAME; on GitLab, the project's whole path. */
  repo: string;
}

export interface CommitStatus {
  context: string;
  state: 'pending' | 'success' | 'failure' | 'error';
  description: string;
  /** Where the details are. */
  url?: string;
}

/** `head` and `base` are branches of the one repository. */
export interface PullRequest {
  head: string;
  base: string;
  title: string;
  markdown: string;
}

export interface Forge {
  /** Keeps one comment of ours for each topic on a pull request. */
  upsertComment(pull: number, topic: string, markdown: string): Promise<void>;
  setStatus(commit: string, status: CommitStatus): Promise<void>;
  /** Gives the address of its page. */
  openPullRequest(request: PullRequest): Promise<string>;
}

export interface Comment {
  id: number;
  author: string | undefined;
  body: string;
}

export interface Dialect {
  comment_bytes: number;
  description_chars: number;
  /** Disarms whatever this forge would take as a command in a comment. */
  inert?(markdown: string): string;
  /** The token's user, spelled as a comment's author is. */
  self(): Promise<string>;
  /** Oldest first. */
  comments(pull: number): AsyncIterable<Comment>;
  addComment(pull: number, body: string): Promise<unknown>;
  editComment(pull: number, id: number, body: string): Promise<unknown>;
  setStatus(commit: string, status: CommitStatus): Promise<unknown>;
  /** Gives what the answer holds as the address of its page. */
  openPullRequest(request: PullRequest): Promise<unknown>;
}
