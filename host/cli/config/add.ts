import { count, plain } from '../../../schemas/text.js';
import { add, type Added, type AddOptions } from '../../repo/authoring/add.js';
import type { CommonOptions } from '../command.js';
import { paint, print, printProblems, progress } from '../output.js';

export function grantAdvice({ plugin, grant }: Added): string[] {
  const file = plain(grant.file);
  if (grant.lacks.length > 0)
    return [
      paint('yellow', `${file} is unchanged, and does not give ${grant.lacks.join(', ')}: an operator must add that.`),
    ];
  if (!grant.created) return [];
  if (plugin.capabilities.length > 0) return [`Review ${file}: it gives ${plugin.capabilities.join(', ')}.`];
  return [`Review ${file}: it gives no capabilities. If the plugin needs any, list them there and in its manifest.`];
}

export async function run(path: string, args: string[], options: AddOptions & CommonOptions): Promise<void> {
  progress(`Reading ${path}`);
  const result = await add(path, { ...options, args });
  if ('problems' in result) {
    printProblems(result.problems);
    print(options, result, () => []);
    process.exitCode = 1;
    return;
  }
  const { plugin, written } = result;
  print(options, result, () => [
    `${plugin.id} ${plugin.version} (${plugin.runtime}) has ${count(plugin.commands.length, 'command')}: ${plugin.commands.join(', ')}`,
    ...written.map((file) => `  wrote ${plain(file)}`),
    ...grantAdvice(result),
    written.length > 0 ? 'Next: run `station validate` in the config root, then commit.' : 'Nothing changed.',
  ]);
}
