// One change of an allocation, as `apply` is given it.
export interface FileState {
  sha256: string;
  size: number;
  executable: boolean;
  mode?: number;
}

export interface FileChange {
  path: string;
  before: FileState | null;
  after: FileState | null;
}
