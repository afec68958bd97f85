import { count, plain } from '../../../schemas/text.js';
import { type Imported, type ImportOptions, importServers } from '../../repo/authoring/import/import.js';
import { paint, print, printProblems, progress, table } from '../output.js';
import { promptSignIn } from '../prompt.js';
import { addedLines, logPrinter, type VerboseOptions, withoutFilesLines } from './add.js';

function reportLines({ added, left_out, live }: Imported, { environment }: ImportOptions): string[] {
  const variables = added.flatMap(({ plugin, secrets }) =>
    secrets.map(({ variable, from }) => [`  ${variable}`, `for ${plugin.id}, ${from}`]),
  );
  const offline = added.filter(({ grant }) => grant.hosts.length === 0 && !grant.remote).map(({ plugin }) => plugin.id);
  const next =
    environment === undefined ? ' Select the plugins in an environment, so that clients get their tools.' : '';
  return [
    ...added.flatMap((one) => [...addedLines(one), '']),
    ...left_out.flatMap(({ name, problem }) => [
      paint('yellow', plain(`Left out ${name}: ${problem.message}`)),
      plain(`  hint: ${problem.hint}`),
      '',
    ]),
    ...(variables.length > 0
      ? ['No secret was written to the repo. Set these variables where the station runs:', ...table(variables), '']
      : []),
    ...(offline.length > 0
      ? [`These have no network: ${offline.join(', ')}. If one needs a host, its failed call names that host.`]
      : []),
    ...withoutFilesLines(added),
    ...(environment !== undefined && added.length > 0
      ? [
          live
            ? `The tools of ${environment} work in your folder itself; \`station undo\` puts back what they change.`
            : `The tools of ${environment} work in a copy of your folder. For the folder itself, give it \`workspace: { mode: live }\`.`,
        ]
      : []),
    `Added ${added.length} of ${count(added.length + left_out.length, 'server')}.${added.length > 0 ? ` Next: review the grants, then commit.${next}` : ''}`,
  ];
}

export async function run(file: string, options: ImportOptions & VerboseOptions): Promise<void> {
  const result = await importServers(
    file,
    { ...options, onLog: logPrinter(options), prompt: process.stdin.isTTY ? promptSignIn : undefined },
    (name) => progress(`Reading ${name}`),
  );
  if ('problems' in result) printProblems(result.problems);
  print(options, result, () => ('problems' in result ? [] : reportLines(result, options)));
  if ('problems' in result || result.added.length === 0 || result.left_out.some(({ failed }) => failed))
    process.exitCode = 1;
}
