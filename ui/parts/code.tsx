// Texts of many lines: JSON, and diffs of files.
import type { ComponentChildren, JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { DiffRow } from '../../host/home/diff-remarks.js';
import { plainJson } from '../../schemas/text.js';
import { Badge, counted } from './text.js';

/** A longer text is cut short until the reader asks for the rest. */
const FIRST_CHARS = 20_000;

const TEXTS_SHOWN = 10;

const DIFF_LINES: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'hunk' };

const withTabs = (line: string): ComponentChildren =>
  line.split('\t').map((part, index) => [index > 0 && <span class="tab" />, part]);

/** Each line is an element of its own, since a line break within a text is shown as an escape. */
export function Lines({
  text,
  classOf,
}: {
  text: string;
  classOf?: (line: string) => string | undefined;
}): JSX.Element {
  return useMemo(
    () => (
      <>
        {text.split('\n').map((line) => (
          <span class={`line ${classOf?.(line) ?? ''}`}>{withTabs(line)}</span>
        ))}
      </>
    ),
    [text],
  );
}

function Code({ text, whole = false, classOf }: Parameters<typeof Lines>[0] & { whole?: boolean }): JSX.Element {
  const [isOpen, setOpen] = useState(whole);
  const rest = isOpen ? 0 : text.length - FIRST_CHARS;
  return (
    <div class="code">
      <pre>
        <Lines text={rest > 0 ? text.slice(0, FIRST_CHARS) : text} classOf={classOf} />
      </pre>
      {rest > 0 && <button onClick={() => setOpen(true)}>Show {counted(rest, 'more character')}</button>}
    </div>
  );
}

export function JsonText({ value, whole }: { value: unknown; whole?: boolean }): JSX.Element {
  return <Code text={useMemo(() => plainJson(value, 2), [value])} whole={whole} />;
}

function textsIn(value: unknown, path: string): [path: string, text: string][] {
  if (typeof value === 'string') return value.trim().includes('\n') ? [[path, value]] : [];
  return Object.entries(value ?? {}).flatMap(([key, member]) => textsIn(member, path ? `${path}.${key}` : key));
}

/** JSON puts a file's contents on one line, so the first texts of several lines follow once more, as they would read. */
export function JsonWithTexts({ value, whole }: Parameters<typeof JsonText>[0]): JSX.Element {
  const texts = useMemo(() => textsIn(value, '').slice(0, TEXTS_SHOWN), [value]);
  return (
    <>
      <JsonText value={value} whole={whole} />
      {texts.map(([path, text]) => (
        <div class="file">
          <div class="file-head muted">{path || 'The value'}, as text</div>
          <Code text={text} />
        </div>
      ))}
    </>
  );
}

export function FileDiff({
  path,
  change,
  patch,
  remark,
  children,
}: DiffRow & { children?: ComponentChildren }): JSX.Element {
  // The patch's two header lines only repeat the path.
  const hunks = patch?.split('\n').slice(2, -1).join('\n');
  return (
    <div class="file">
      <div class="file-head">
        <Badge state={change} />
        <code>{path}</code>
        <span class="muted">{remark}</span>
        {children}
      </div>
      {hunks && <Code text={hunks} classOf={(line) => DIFF_LINES[line.charAt(0)]} />}
    </div>
  );
}
