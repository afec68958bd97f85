import type { Check, Description, Findings } from '../schemas/documents.js';
import type { Comparison, NotReplayed, ReplayDifference, VerifierHost, VerifierInput } from '../schemas/verifier.js';
import { description, passed, rejected, unusable } from './checks.js';

const SKIPPED = {
  no_station: 'only a station has calls to replay',
  first_install: 'there is no predecessor to compare with',
  remote: 'a remote server has no bytes to run',
  same_code: 'the same code serves already',
};

const NOT_REPLAYED: Record<NotReplayed, string> = {
  too_large: 'too large to keep',
  not_granted: 'of a command that is no longer given',
  out_of_time: 'for lack of time',
  connections: 'connected through a proxy Service',
  unanswered: 'asked for something that no sample answers',
  not_reproduced: 'ended otherwise than they had live',
};

const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? '' : 's'}`;
const total = (counts: Record<string, number>): number => Object.values(counts).reduce((sum, one) => sum + one, 0);

export function describe(): Description {
  return description("Replays the station's own calls, and rejects an upgrade that breaks one or does something new.");
}

function differenceText({ kind, command, name, method, place }: ReplayDifference): string {
  const named = (noun: string, article = 'a'): string =>
    name === null ? `${article} new ${noun}` : `the ${noun} \`${name}\``;
  const sends = (what: string): string =>
    `${method === 'POST' ? 'posts' : 'sends'} ${what}${place === null ? '' : ` to ${place}`}`;
  const does = {
    field: sends(named('field')),
    header: sends(named('header')),
    address: sends(named('mail address')),
    host: `tries to reach ${named('host')}`,
    request: `makes a further ${method === null ? '' : `${method} `}request${name === null ? '' : ` to ${name}`}`,
    state: 'shrinks its state by more than half',
    read: `reads ${named('path')}`,
    write: `writes ${named('path')}`,
    remove: `removes ${named('path')}`,
    refused: `tries something that is refused${name === null ? '' : `, at \`${name}\``}`,
    fails: 'fails where it worked',
  };
  return `\`${command}\` now ${does[kind]}`;
}

function countsText({ calls, alike, changed, accepted }: Comparison['counts']): string {
  const more = [
    changed > 0 && `${changed} with changed values`,
    accepted > 0 && `${count(accepted, 'difference')} accepted`,
  ];
  return [count(calls, 'call'), `${alike} alike`, ...more].filter(Boolean).join(', ');
}

function checkDifferences({ counts, first }: Comparison, plugin: string): Check {
  if (!first) return passed('differences', countsText(counts));
  const others = total(counts.differences) - 1;
  return rejected('differences', {
    found: `${countsText(counts)}; ${differenceText(first)}${others > 0 ? `, and there ${others === 1 ? 'is' : 'are'} ${count(others, 'more difference')}` : ''}`,
    values: `\`station log --replay ${plugin}\` shows them on the station`,
    'if intended': "add this line under `accept` in the plugin's RegressionSuite, in a commit of its own",
    accept: first.line,
  });
}

/** Too few calls are no verdict on the candidate. It waits, while its predecessor serves more. */
function checkSamples({ calls, not_replayed }: Comparison['counts'], minimum: number): Check {
  const replayed = calls - total(not_replayed);
  const reasons = Object.entries(not_replayed).map(
    ([reason, number]) => `${number} ${NOT_REPLAYED[reason as NotReplayed]}`,
  );
  const found =
    calls === 0 ? 'the station has no sample of its calls' : `${replayed} of ${count(calls, 'call')} replayed in full`;
  const evidence = reasons.length > 0 ? `${found}; of the others, ${reasons.join(', ')}` : found;
  if (replayed >= minimum) return passed('samples', evidence);
  return {
    id: 'samples',
    required: true,
    verdict: 'not_run',
    evidence: `${evidence}, and this contract demands ${minimum}`,
  };
}

export function invoke(_command: string, { plugin, config }: VerifierInput, host: VerifierHost): Findings {
  const { min_calls = 0, ...others } = config;
  const [wrong] = Object.keys(others);
  if (wrong !== undefined || typeof min_calls !== 'number' || !Number.isInteger(min_calls) || min_calls < 0)
    return unusable(wrong ?? 'min_calls', 'the only setting is min_calls, a whole number');
  const comparison = host.call('probe', { do: 'compare' });
  if (comparison.skipped)
    return { checks: [passed('samples', `nothing was replayed: ${SKIPPED[comparison.skipped]}`)] };
  const samples = checkSamples(comparison.counts, min_calls);
  return { checks: comparison.counts.calls > 0 ? [samples, checkDifferences(comparison, plugin.id)] : [samples] };
}
