// Real keys, and commits signed with them by git.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from './story.js';

export function sshKey(t) {
  const file = join(scratch(t), 'key');
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', 'test', '-f', file]);
  const git = (repo, ...words) => repo.git('-c', 'gpg.format=ssh', '-c', `user.signingkey=${file}`, ...words);
  const commit = (repo, message = 'signed') => repo.commit(message, file);
  return { file, key: readFileSync(`${file}.pub`, 'utf8').trim(), git, commit };
}
