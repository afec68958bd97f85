import { closeSync, openSync } from 'node:fs';

export function withFile<Result>(path: string, flags: string | number, use: (descriptor: number) => Result): Result {
  const descriptor = openSync(path, flags);
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
