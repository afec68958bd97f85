// `station log --replay`: what the last replays of a plugin's candidates found, with the values that git must not hold.
import { requireKnown } from '../../../reconciler/ledger/known.js';
import type { ReplayFinding } from '../../../reconciler/verify/replay/findings.js';
import { short } from '../../../schemas/digest.js';
import { groupBy } from '../../../schemas/group.js';
import { count } from '../../../schemas/text.js';
import { Samples } from '../../../station/samples/samples.js';
import { type Home, readHome } from '../../home/home.js';
import type { CommonOptions } from '../command.js';
import { printPlain } from '../output.js';

function headline({ kind, name, request }: ReplayFinding): string {
  if (kind === 'fails') return 'fails where it worked';
  if (kind === 'state') return 'shrinks its state by more than half';
  if (kind === 'changed') return `${name} changed, which passes`;
  if (kind === 'request') return `new request ${request}`;
  return `new ${kind === 'refused' ? 'refused attempt' : kind} ${name}${request ? ` in ${request}` : ''}`;
}

function findingLines(finding: ReplayFinding): string[] {
  const { command, invocation, calls, before, value, accept, accepted } = finding;
  const details = {
    before,
    [before === null ? 'value' : 'after']: value,
    [accepted ? 'accepted by' : 'accept']: accept,
  };
  return [
    `  ${command}: ${headline(finding)} (${count(calls, 'call')}, such as ${invocation})`,
    ...Object.entries(details).flatMap(([label, text]) =>
      text === null ? [] : `    ${`${label}:`.padEnd(7)} ${text}`,
    ),
  ];
}

export function showReplays(home: Home, plugin: string, options: CommonOptions): void {
  const [samples, findings] = readHome(home, (store) => {
    const kept = new Samples(store);
    const found = [kept.of(plugin).length, kept.findings<ReplayFinding>(plugin)] as const;
    // Samples can outlast their plugin.
    if (found[0] + found[1].length === 0) requireKnown(store, plugin);
    return found;
  });
  const replays = [
    ...groupBy(findings, ({ version, sha256, at }) => `${version} (${short(sha256)}), replayed at ${at.slice(0, 19)}Z`),
  ];
  printPlain(options, { plugin, samples, findings }, [
    `The station has ${count(samples, 'sample')} of ${plugin}${findings.length > 0 ? '.' : ', and no replay has left a finding.'}`,
    ...replays.flatMap(([candidate, own]) => ['', `${plugin} ${candidate}`, ...own.flatMap(findingLines)]),
  ]);
}
