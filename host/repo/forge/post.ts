// What `--post` does: the comment on a pull request, and its check.
import { openForge } from '../../../adapters/forges/open.js';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { jobOf } from './job.js';

export interface CheckOutcome {
  state: 'success' | 'failure' | 'error';
  summary: string;
}

export async function postToForge(
  { markdown, outcome }: { markdown: string; outcome?: CheckOutcome },
  progress: (message: string) => void,
): Promise<void> {
  const { address, token, pull, commit, scope, url, from_fork } = jobOf(process.env);
  try {
    if (!token) throw new StationError('forge_token_missing', 'STATION_FORGE_TOKEN is not set');
    const forge = openForge(address, token, LIMITS.forge_patience_ms);
    const scoped = (name: string): string => (scope ? `${name}/${scope}` : name);
    // The comment goes first, so that a check is never green beside the plan of an earlier push.
    await forge.upsertComment(pull, scoped('plan'), `${markdown.trimEnd()}\n\n<sub>As of commit ${commit}</sub>`);
    progress(`Posted the comment on ${address.repo}#${pull}.`);
    if (!outcome) return;
    const context = scoped('station/verify');
    await forge.setStatus(commit, { context, state: outcome.state, description: outcome.summary, url });
    progress(`Set ${context} to ${outcome.state}.`);
  } catch (error) {
    // Forges deny write access to jobs from forks. That is not the change's fault, so the command does not fail.
    const denied = error instanceof StationError && ['forge_refused', 'forge_token_missing'].includes(error.code);
    if (!denied || !from_fork) throw error;
    progress(`Not posted: this pull request comes from a fork, whose jobs may not write here (${error.message}).`);
    progress("The result is in this job's log and exit code.");
  }
}
