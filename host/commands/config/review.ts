// `station plan` and `station verify`, from the checkout to what is printed and posted.
import {
  type Format,
  type Page,
  planPage,
  problemsPage,
  render,
  verdictPage,
} from '../../../reconciler/review/render.js';
import type { Review } from '../../../reconciler/review/review.js';
import { type GateResult, verdictOn } from '../../../reconciler/review/verify-prediction.js';
import { type Problem, problemOf } from '../../../schemas/errors.js';
import { count } from '../../../schemas/text.js';
import { eventText } from '../../owner/context.js';
import type { CheckOutcome } from '../../repo/forge/post.js';
import { withComparison, type Compared } from '../../repo/review/compare.js';
import type { CommonOptions } from '../command.js';
import { print, printProblems, progress } from '../output.js';

interface ReviewOptions extends CommonOptions {
  base?: string;
  station?: string;
  format: Format;
  post?: boolean;
}

const VERDICT_LABELS = { failed: 'failed', undecided: 'undecided', passed: 'passed', warning: 'passed with a warning' };
const EXIT_CODES = { success: 0, failure: 1, error: 3 };

async function post(options: ReviewOptions, pages: Page[], outcome?: CheckOutcome): Promise<void> {
  if (!options.post) return;
  const markdown = pages.map((page) => `${render(page, 'markdown').join('\n')}\n`).join('\n');
  await (await import('../../repo/forge/post.js')).postToForge({ markdown, outcome }, progress);
}

function reportInvalid(options: ReviewOptions, problems: Problem[]): Page {
  const page = problemsPage(`Invalid config: ${count(problems.length, 'problem')}`, problems);
  printProblems(problems);
  print(options, { valid: false, problems }, () =>
    options.format === 'text' ? [page.title] : render(page, 'markdown'),
  );
  process.exitCode = 1;
  return page;
}

export async function runPlan(dir = '.', options: ReviewOptions): Promise<void> {
  const compared = await withComparison(dir, options, async (found) => found);
  if ('problems' in compared) return post(options, [reportInvalid(options, compared.problems)]);
  const page = planPage(compared.plan);
  print(options, compared.plan, () => render(page, options.format));
  await post(options, [page]);
}

function outcomeOf({ stray_pins }: Review, results: GateResult[]): CheckOutcome {
  const verdicts = results.map(({ verdict }) => verdict);
  const all = [...verdicts, ...stray_pins.map(verdictOn)];
  const tally = (verdict: string): number => verdicts.filter((one) => one === verdict).length;
  const parts = [
    ...Object.entries(VERDICT_LABELS).flatMap(([verdict, label]) =>
      tally(verdict) > 0 ? `${tally(verdict)} ${label}` : [],
    ),
    ...(stray_pins.length > 0 ? [count(stray_pins.length, 'wrong pin')] : []),
  ];
  const detail = parts.join(', ') || 'no plugin needs verifying';
  if (all.includes('failed')) return { state: 'failure', summary: `Failed: ${detail}` };
  if (all.includes('undecided')) return { state: 'error', summary: `No verdict yet: ${detail}` };
  return { state: 'success', summary: `Passed: ${detail}` };
}

async function verify(compared: Compared, options: ReviewOptions): Promise<[Page[], CheckOutcome]> {
  if ('problems' in compared) {
    const page = reportInvalid(options, compared.problems);
    return [[page], { state: 'failure', summary: page.title }];
  }
  const { plan } = compared;
  const page = planPage(plan);
  if (!options.json) print({}, null, () => [...render(page, options.format), ...(plan.changed ? [''] : [])]);
  const results = await compared.runGate((event) => event.type === 'verifying' && progress(eventText(event)));
  const outcome = outcomeOf(plan, results);
  const verdict = verdictPage(outcome.summary, results);
  print(options, { ...outcome, plan, results }, () => (plan.changed ? render(verdict, options.format) : []));
  process.exitCode = EXIT_CODES[outcome.state];
  return [plan.changed ? [verdict, page] : [page], outcome];
}

export async function runVerify(dir = '.', options: ReviewOptions): Promise<void> {
  const [pages, outcome] = await withComparison(dir, options, (compared) => verify(compared, options)).catch(
    async (error: unknown) => {
      // Otherwise the forge would go on showing the verdict on an earlier push.
      const found = problemOf(error);
      const summary = `No verdict: ${found.code}`;
      await post(options, [problemsPage(summary, [found])], { state: 'error', summary }).catch((failure: unknown) =>
        printProblems([problemOf(failure)]),
      );
      throw error;
    },
  );
  await post(options, pages, outcome);
}
