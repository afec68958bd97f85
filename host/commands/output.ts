// Data goes to standard output; progress and errors go to standard error.
import { styleText } from 'node:util';
import { nextAfter, placeText, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { plain, plainJson, singleQuoted } from '../../schemas/text.js';
import type { CommonOptions } from './command.js';

type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

/** Colour, only where `stream` is a terminal that wants it. */
export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return stream.isTTY && stream.hasColors() ? styleText(style, text, { validateStream: false }) : text;
}

/** Prints a command's result: `data` under --json, otherwise the lines for people. */
export function print(options: CommonOptions, data: unknown, lines: () => string[]): void {
  const output = options.json ? [plainJson(data, 2)] : lines();
  if (output.length > 0) process.stdout.write(`${output.join('\n')}\n`);
}

/** As `print`, for lines without colour. Their control characters are escaped. */
export function printPlain(options: CommonOptions, data: unknown, lines: string | string[]): void {
  print(options, data, () => [lines].flat().map(plain));
}

function progressLine(message: string): string {
  return `${paint('dim', plain(message), process.stderr)}\n`;
}

export function progress(message: string): void {
  process.stderr.write(progressLine(message));
}

/** As `progress`, for thousands of lines. Each write wakes the reader, so those that follow one closely are held back for the next. */
export class BufferedProgress {
  #held = '';
  #timer: NodeJS.Timeout | undefined;

  add(message: string): void {
    this.#held += progressLine(message);
    if (!this.#timer) this.#writeAndWait();
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#held) process.stderr.write(this.#held);
    this.#held = '';
  }

  #writeAndWait(): void {
    const wrote = this.#held !== '';
    this.flush();
    if (wrote) this.#timer = setTimeout(() => this.#writeAndWait(), LIMITS.progress_gap_ms);
  }
}

export function problemLines(found: Problem, stream: NodeJS.WriteStream): string[] {
  const label = paint(nextAfter(found) === 'wait' ? 'yellow' : 'red', `error[${found.code}]`, stream);
  const details = [placeText(found), `hint: ${found.hint}`].filter(Boolean).map((line) => `  ${plain(line)}`);
  return [`${label}: ${plain(found.message)}`, ...details];
}

export function printProblems(problems: Problem[]): void {
  for (const found of problems) process.stderr.write(`${problemLines(found, process.stderr).join('\n')}\n`);
}

/** 2 for wrong usage, otherwise 1 for a definite failure, otherwise 3 for one that may clear up on a retry. */
export function exitCodeOf(problems: Problem[]): number {
  const next = new Set(problems.map(nextAfter));
  if (next.has('usage')) return 2;
  if (next.has('no')) return 1;
  return next.has('wait') ? 3 : 0;
}

/** Prints the problems, and sets the exit code that they call for. */
export function finishWith(problems: Problem[]): void {
  printProblems(problems);
  process.exitCode = exitCodeOf(problems);
}

export const plainWithTabs = (line: string): string => line.split('\t').map(plain).join('\t');

export function shellQuote(word: string, safe = /^[\w./-]+$/): string {
  return safe.test(word) ? word : singleQuoted(word);
}

/** The first lines of a list that may have thousands. */
export function shortened(lines: string[], most = 200): string[] {
  return lines.length > most
    ? [...lines.slice(0, most), `  and ${lines.length - most} more lines, which --json has`]
    : lines;
}

/** Aligns columns. `decorate` may colour a cell after it has been measured. */
export function table(rows: string[][], decorate: (cell: string) => string = (cell) => cell): string[] {
  const cells = rows.map((row) => row.map(plain));
  const widths: number[] = [];
  for (const row of cells) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  return cells.map((row) =>
    row
      .map((cell, column) => decorate(cell) + ' '.repeat((widths[column] ?? 0) - cell.length))
      .join('  ')
      .trimEnd(),
  );
}
