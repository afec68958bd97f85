// Replaces the model in the builder demo with fixed replies, filled in from the tools' real results.
import type { Json } from '../../../schemas/json.js';

export const LOOP = 'default-loop';
export const TASKS = {
  improve: 'Have the loop tell the model which step it is on, and waste fewer tool calls.',
  fix: 'Find out why your loop was rejected, and fix it.',
  look: 'What was the last change to the loop?',
};

export type ScriptedReply = { tool: string; input: Record<string, Json> } | { text: string };

/** Yields tool calls, receives each tool's result, and returns the model's final message. */
type ReplyScript<Result = string> = Generator<ScriptedReply, Result, unknown>;

interface Reports {
  reports: { failed_checks: { verifier: string; id: string; evidence: Json }[] }[];
}

const SOURCE = `sources/${LOOP}/src/loop.js`;
const SHORTCUT = `  if (pending.length > 0 && results.some(({ failed }) => failed)) return { action: 'end_step' };\n`;

function* call<Result>(tool: string, input: Record<string, Json>): ReplyScript<Result> {
  return (yield { tool: `builder_${tool}`, input }) as Result;
}

function* release(version: string, summary: string, change: (source: string) => string): ReplyScript {
  yield* call('checkout', { plugin: LOOP });
  const { text } = yield* call<{ text: string }>('read', { path: SOURCE });
  yield* call('write', { path: SOURCE, text: change(text) });
  yield* call('build', { plugin: LOOP, version });
  const input = { phase: 'started', step: 1, max_steps: 9, pending: [], results: [], reply: null };
  yield* call('probe', { plugin: LOOP, command: `${LOOP}.next`, input });
  const { branch } = yield* call<{ branch: string }>('freeze', { plugin: LOOP, summary });
  return `I proposed ${version} as ${branch}.`;
}

function improve(): ReplyScript {
  return release('1.1.0', 'Name the step, and drop the calls that follow a failed one', (source) =>
    source
      .replace('{ phase, pending, reply }) {\n', `{ phase, step, max_steps, pending, results, reply }) {\n${SHORTCUT}`)
      .replace("{ action: 'infer' }", "{ action: 'infer', reminder: `This is step ${step} of at most ${max_steps}.` }"),
  );
}

function* fix(): ReplyScript {
  const { reports } = yield* call<Reports>('reports', { plugin: LOOP });
  const checks = reports.flatMap(({ failed_checks }) => failed_checks);
  const skipped = checks.find(({ evidence }) => JSON.stringify(evidence).includes('tool_skipped'));
  if (!skipped) return 'No report names a fault that I know how to fix.';
  const summary = `Make every call, as ${skipped.id} of ${skipped.verifier} requires`;
  const outcome = yield* release('1.1.1', summary, (source) => source.replace(SHORTCUT, ''));
  return `${skipped.verifier} found a skipped tool call in ${skipped.id}, so I took the shortcut out. ${outcome}`;
}

function* look(): ReplyScript {
  const { commits } = yield* call<{ commits: { subject: string }[] }>('history', { plugin: LOOP });
  return `It was "${commits[0]?.subject}".`;
}

/** Plays the task's script from its start, so the server keeps no state. */
export function nextMove(task: string, results: string[]): ScriptedReply {
  const script = { [TASKS.improve]: improve, [TASKS.fix]: fix, [TASKS.look]: look }[task]?.();
  if (!script) return { text: 'I have no script for that task.' };
  let next = script.next();
  for (const result of results) {
    // A failed tool's result is plain text, not JSON.
    if (!result.startsWith('{')) return { text: `My script ends here, since a tool failed: ${result}` };
    next = script.next(JSON.parse(result));
  }
  return next.done ? { text: next.value } : next.value;
}
