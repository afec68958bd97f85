// One line for each thing that happened, for logs and commit messages.
import { short } from '../../schemas/digest.js';
import type { Grant } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import { label } from '../../station/registry/admission.js';
import type { Decision, Lever } from '../ledger/decision.js';

function takenAway(before: Grant, after: Grant): string {
  if (after.disabled && !before.disabled) return 'everything';
  const capabilities = before.capabilities.filter((capability) => !after.capabilities.includes(capability));
  const fewerCommands = after.commands && after.commands.length !== before.commands?.length;
  const commands = fewerCommands
    ? [`all commands${after.commands?.length ? ` but ${after.commands.join(', ')}` : ''}`]
    : [];
  const services = (before.service_documents ?? []).flatMap((service) => {
    const left = after.service_documents?.find(({ id }) => id === service.id);
    return same(left, service) ? [] : [`${left ? 'part of ' : ''}the service ${service.id}`];
  });
  const secrets = Object.keys(before.secrets)
    .filter((name) => !Object.hasOwn(after.secrets, name))
    .map((name) => `the secret ${name}`);
  return [...capabilities, ...commands, ...services, ...secrets].join(', ');
}

export function summarizeDecision(decision: Decision): string {
  if (decision.drift === undefined) return outcomeLine(decision);
  return `drift in ${decision.plugin} was repaired: ${decision.drift}`;
}

function outcomeLine({ plugin, action, outcome, plan, before, after, problem, environment }: Decision): string {
  if (outcome === 'cancelled')
    return `verification of ${plan.manifest ? label(plan.manifest) : plugin} was cancelled: ${problem?.message}`;
  if (problem) return `${plugin} ${outcome === 'rejected' ? 'rejected' : `is ${outcome}`}: ${problem.message}`;
  if (outcome === 'withdrawn')
    return after
      ? `${plugin} is ready again at ${after.manifest.version}`
      : `the refused change to ${plugin} is no longer asked for`;
  if (environment?.after) {
    const { plugins } = environment.after;
    if (action === 'narrow') return `${plugin} lost tools`;
    if (plugins.join() === environment.before?.plugins.join()) return `${plugin} has new settings`;
    return `${plugin} now selects ${plugins.join(', ') || 'nothing'}`;
  }
  if (!after) return `${plugin} removed`;
  const now = `${after.manifest.version} (generation ${after.generation})`;
  if (!before) return `${plugin} ${action === 'rollback' ? 'restored at' : 'published at'} ${now}`;
  if (action === 'narrow')
    return `${plugin} lost ${takenAway(before.grant, after.grant)} (policy revision ${after.policy_revision})`;
  if (action === 'recheck') return `${plugin} ${now} verified again and passed`;
  if (before.generation === after.generation)
    return `${plugin} has a new grant (policy revision ${after.policy_revision})`;
  return `${plugin} ${action === 'rollback' ? 'rolled back' : 'updated'} from ${before.manifest.version} to ${now}`;
}

export function summarizeLever({ lever, target, by, why }: Lever): string {
  const subject = target === null ? '' : ` ${lever === 'accept' ? short(target) : target}`;
  return `${by} ran ${lever}${subject}${why ? `: ${why}` : ''}`;
}
