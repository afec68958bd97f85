// The interface to a forge (GitHub, GitLab or Gitea). A `Dialect` holds what differs between them.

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
  url?: string;
  /** GitLab keeps a status in a pipeline. Given neither of these, it picks any branch that holds the commit. */
  pipeline?: number;
  branch?: string;
}

/** `head` and `base` are branches of the one repository. */
export interface PullRequest {
  head: string;
  base: string;
  title: string;
  markdown: string;
}

export interface Forge {
  /** The full id of a pull request's newest commit. */
  headOf(pull: number): Promise<string>;
  /** Creates or updates Stationmaster's one comment for `topic` on a pull request. */
  upsertComment(pull: number, topic: string, markdown: string): Promise<void>;
  setStatus(commit: string, status: CommitStatus): Promise<void>;
  /** Returns the pull request's URL. */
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
  /** Escapes anything that this forge would run as a command in a comment. */
  escapeCommands?(markdown: string): string;
  /** The token's user, in the same form as `Comment.author`. */
  self(): Promise<string>;
  /** Returns the response's field, unchecked. */
  headOf(pull: number): Promise<unknown>;
  /** Oldest first. */
  comments(pull: number): AsyncIterable<Comment>;
  addComment(pull: number, body: string): Promise<unknown>;
  editComment(pull: number, id: number, body: string): Promise<unknown>;
  setStatus(commit: string, status: CommitStatus): Promise<unknown>;
  /** Returns the response's URL field, unchecked. */
  openPullRequest(request: PullRequest): Promise<unknown>;
}
