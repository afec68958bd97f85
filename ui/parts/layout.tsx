import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { plain } from '../../schemas/text.js';
import { useLive } from '../live.js';

interface Holder {
  children?: ComponentChildren;
}

interface PageProps extends Holder {
  title: string;
  /** A link to the list that this page is one item of. */
  back?: { label: string; href: string };
  badge?: ComponentChildren;
  lead?: ComponentChildren;
  actions?: ComponentChildren;
}

/** It takes the focus as it appears, so that a keyboard and a screen reader go on from its title. */
export function Page({ title, back, badge, lead, actions, children }: PageProps): JSX.Element {
  const { station, waiting } = useLive();
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = plain(`${waiting.length > 0 ? `(${waiting.length}) ` : ''}${title} · ${station}`);
  }, [title, waiting.length]);
  useEffect(() => {
    scrollTo(0, 0);
    heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <div class="page">
      <div class="page-head">
        <div>
          {back && (
            <a class="back" href={back.href}>
              ← {back.label}
            </a>
          )}
          <div class="row">
            <h1 ref={heading} tabIndex={-1}>
              {title}
            </h1>
            {badge}
          </div>
          {lead && <p class="muted">{lead}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

export function Card({ title, aside, children }: Holder & { title?: string; aside?: ComponentChildren }): JSX.Element {
  return (
    <section class="card">
      {title && (
        <div class="card-head">
          <h2>{title}</h2>
          {aside}
        </div>
      )}
      {children}
    </section>
  );
}

/** Leaves out each fact that has no value. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): JSX.Element {
  const given = Object.entries(facts).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export type Column<Row> = [heading: string, cell: (row: Row) => ComponentChildren];

/** On a phone each row becomes a block, in which the first cell is the title and the others have their headings beside them. */
export function Table<Row>({
  rows,
  columns,
  keyOf,
}: {
  rows: Row[];
  columns: Column<Row>[];
  keyOf?: (row: Row) => string;
}): JSX.Element {
  return (
    <table>
      <thead>
        <tr>
          {columns.map(([heading]) => (
            <th scope="col">{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf?.(row) ?? index}>
            {columns.map(([heading, cell]) => (
              <td data-heading={plain(heading)}>
                <div>{cell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Links to other pages of a list, by their labels. One without an address is left out. */
export function Pager({
  links,
  children,
}: Holder & { links: Record<string, string | false | undefined> }): JSX.Element | null {
  const given = Object.entries(links).filter((link): link is [string, string] => Boolean(link[1]));
  if (given.length === 0) return null;
  return (
    <nav class="pager" aria-label="Pages">
      <span class="muted">{children}</span>
      {given.map(([label, address]) => (
        <a key={label} class="button" href={address} onClick={() => scrollTo(0, 0)}>
          {label}
        </a>
      ))}
    </nav>
  );
}
