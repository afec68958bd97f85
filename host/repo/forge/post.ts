// What `--post` does: the comment on a pull request, and its check.
import type { Forge } from '../../../adapters/forges/forge.js';
import { openForge } from '../../../adapters/forges/open.js';
import { short } from '../../../schemas/digest.js';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { jobOf, type CiJob } from './job.js';

export interface CheckOutcome {
  state: 'success' | 'failure' | 'error';
  summary: string;
}

type Progress = (message: string) => void;

const PROTECTED_HINT =
  "set it in the project's CI/CD variables, masked but not protected: a merge request's pipeline gets no protected variable";

/** Where a token that may comment is rightly denied a status. These forges show the job's own result in its place. */
const STATUS_NEEDS = {
  gitea: 'Gitea takes a status only from a token that may write the code',
  gitlab: 'GitLab takes a status for a protected branch only from a token that may merge into it',
};

function isDenied(error: unknown): error is StationError {
  return error instanceof StationError && ['forge_refused', 'forge_token_missing'].includes(error.code);
}

function scoped({ scope }: CiJob, name: string): string {
  return scope ? `${name}/${scope}` : name;
}

function connect({ address, token }: CiJob): Forge {
  if (token) return openForge(address, token, LIMITS.forge_patience_ms);
  const hint = address.kind === 'gitlab' ? PROTECTED_HINT : undefined;
  throw new StationError('forge_token_missing', 'STATION_FORGE_TOKEN is not set', { hint });
}

async function setCheck(forge: Forge, job: CiJob, { state, summary }: CheckOutcome, progress: Progress): Promise<void> {
  const { address, pipeline, url } = job;
  const context = scoped(job, 'station/verify');
  // A merged-results pipeline is not on the head. A status on the head would make GitLab start a second pipeline,
  // whose result would then count for the merge request in place of the real one's.
  const commit = pipeline?.commit ?? job.commit;
  try {
    await forge.setStatus(commit, { context, state, description: summary, url, pipeline: pipeline?.id });
    progress(`Set ${context} to ${state}.`);
  } catch (error) {
    if (!isDenied(error) || address.kind === 'github') throw error;
    progress(`Did not set ${context}: ${STATUS_NEEDS[address.kind]} (${error.message}).`);
    progress("The result is in the comment and in this job's exit code.");
  }
}

async function comment(forge: Forge, job: CiJob, pull: number, markdown: string, progress: Progress): Promise<void> {
  // A token of Gitea can be allowed to comment, but not to read the pull request.
  const head = await forge.headOf(pull).catch((error: unknown) => {
    if (isDenied(error)) return job.commit;
    throw error;
  });
  // A late or repeated job must not put an earlier push's plan beside the head's check.
  if (head.toLowerCase() !== job.commit.toLowerCase())
    return progress(`Left the comment alone: the pull request has moved on to ${short(head)}.`);
  const body = `${markdown.trimEnd()}\n\n<sub>As of commit ${job.commit}</sub>`;
  await forge.upsertComment(pull, scoped(job, 'plan'), body);
  progress(`Posted the comment on ${job.address.repo}#${pull}.`);
}

export async function postToForge(
  { markdown, outcome }: { markdown: string; outcome?: CheckOutcome },
  progress: Progress,
): Promise<void> {
  const job = jobOf(process.env);
  try {
    const forge = connect(job);
    // The comment goes first, so that a check is never green beside the plan of an earlier push.
    if (job.pull !== undefined) await comment(forge, job, job.pull, markdown, progress);
    if (outcome) await setCheck(forge, job, outcome, progress);
  } catch (error) {
    // Forges deny write access to jobs from forks. That is not the change's fault, so the command does not fail.
    if (!isDenied(error) || !job.from_fork) throw error;
    progress(`Not posted: this pull request comes from a fork, whose jobs may not write here (${error.message}).`);
    progress("The result is in this job's log and exit code.");
  }
}
