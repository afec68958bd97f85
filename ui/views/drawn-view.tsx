// A plugin's own view. The plugin gives only data, and the page draws it inside a frame that says whose words they are.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { ViewBlock, ViewButton, ViewField, ViewForm, ViewRow, ViewTable } from '../../schemas/documents.js';
import type { Json, JsonObject } from '../../schemas/json.js';
import { plainJson } from '../../schemas/text.js';
import { type Failure, failureOf, request, type ResultOf } from '../api.js';
import { useLive, useQuery } from '../live.js';
import { Lines } from '../parts/code.js';
import { type Column, Table } from '../parts/layout.js';
import { Empty, Loaded, ProblemNote } from '../parts/states.js';
import { href } from '../route.js';

/** Gives whether the action has succeeded. */
type Act = (control: Pick<ViewButton, 'action' | 'input'>) => Promise<boolean>;

/** A larger whole number would be rounded on its way to the plugin, so the browser refuses it. */
const MOST_EXACT = Number.MAX_SAFE_INTEGER;

function Field({ name, label, type, choices, required }: ViewField): JSX.Element {
  const controls: Record<ViewField['type'], JSX.Element> = {
    text: <input name={name} required={required} autocomplete="off" />,
    lines: <textarea name={name} required={required} rows={3} />,
    number: <input name={name} required={required} type="number" step="any" min={-MOST_EXACT} max={MOST_EXACT} />,
    checkbox: <input name={name} required={required} type="checkbox" />,
    choice: (
      <select name={name} required={required}>
        <option value="" />
        {choices.map((choice, index) => (
          <option value={index}>{choice}</option>
        ))}
      </select>
    ),
  };
  return (
    <label class={type}>
      {label}
      {controls[type]}
    </label>
  );
}

/** A field that was left empty is left out. */
function valuesOf(fields: ViewField[], form: FormData): JsonObject {
  const values = fields.flatMap(({ name, type, choices }): [string, Json][] => {
    const given = form.get(name) as string | null;
    if (type === 'checkbox') return [[name, given !== null]];
    if (!given) return [];
    return [[name, type === 'number' ? Number(given) : type === 'choice' ? (choices[Number(given)] ?? null) : given]];
  });
  return Object.fromEntries(values);
}

function Form({ label, action, input, fields, act }: ViewForm & { act: Act }): JSX.Element {
  const submit = async (form: HTMLFormElement): Promise<void> => {
    const succeeded = await act({ action, input: { ...input, ...valuesOf(fields, new FormData(form)) } });
    // A field that is named `reset` would hide the form's own method.
    if (succeeded) HTMLFormElement.prototype.reset.call(form);
  };
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      {fields.map((field) => (
        <Field {...field} />
      ))}
      <div class="row">
        <button class="primary">{label}</button>
        <span class="muted small">Calls {action}</span>
      </div>
    </form>
  );
}

function DataTable({ columns, rows, act }: ViewTable & { act: Act }): JSX.Element {
  if (rows.length === 0) return <Empty title="No rows" />;
  const cells = columns.map((heading, index): Column<ViewRow> => [
    heading,
    (row) => <Lines text={String(row.cells[index] ?? '')} />,
  ]);
  const buttons = (row: ViewRow): JSX.Element[] =>
    row.buttons.map((button) => (
      <button title={`Calls ${button.action} with ${plainJson(button.input)}`} onClick={() => void act(button)}>
        {button.label}
      </button>
    ));
  const hasButtons = rows.some((row) => row.buttons.length > 0);
  return <Table rows={rows} columns={hasButtons ? [...cells, ['Actions', buttons]] : cells} />;
}

function Block({ heading, text, table, form, act }: ViewBlock & { act: Act }): JSX.Element {
  return (
    <div class="block">
      {heading && <h3>{heading}</h3>}
      {text && (
        <p class="prose">
          <Lines text={text} />
        </p>
      )}
      {table && <DataTable {...table} act={act} />}
      {form && <Form {...form} act={act} />}
    </div>
  );
}

function Drawing({
  plugin,
  drawing,
  generation,
  view,
  redraw,
}: ResultOf<'draw_view'> & { plugin: string; redraw: () => void }): JSX.Element {
  const { versions, connected } = useLive();
  const check = useQuery('check_view', { drawing }, versions.station);
  const [last, setLast] = useState<{ running?: true; failure?: Failure; action?: string; id?: string }>({});
  const outdated = check.is_stale ? undefined : check.failure;
  const act: Act = async ({ action, input }) => {
    setLast({ running: true });
    try {
      const { id, error } = await request('act_in_view', { drawing, action, input });
      setLast({ action, id, failure: error ?? undefined });
      if (!error) redraw();
      return !error;
    } catch (error) {
      setLast({ failure: failureOf(error) });
      return false;
    }
  };
  const drawAgain = (): void => {
    setLast({});
    redraw();
  };
  const failure = outdated ?? last.failure;
  return (
    <>
      {failure && (
        <ProblemNote problem={failure} tone={failure.code === 'view_outdated' ? 'warn' : 'bad'} role="alert" />
      )}
      <section class="card drawn">
        <div class="card-head">
          <h2>
            Drawn by {plugin}, generation&nbsp;{generation}
          </h2>
          <span class="muted grow" role="status">
            {last.id && !last.failure && <a href={href(`calls/${last.id}`)}>{last.action} succeeded</a>}
          </span>
          <button onClick={drawAgain}>Draw again</button>
        </div>
        <fieldset disabled={Boolean(outdated ?? last.running) || !connected}>
          {view.blocks.map((block) => (
            <Block {...block} act={act} />
          ))}
          {view.blocks.length === 0 && <Empty title="The view is empty" />}
        </fieldset>
      </section>
    </>
  );
}

/** Each drawing is a call, so the view is drawn only when it opens, after an action, and when the reader asks. */
export function DrawnView({ plugin }: { plugin: string }): JSX.Element {
  const query = useQuery('draw_view', { plugin }, undefined);
  return <Loaded query={query}>{(drawn) => <Drawing {...drawn} plugin={plugin} redraw={query.retry} />}</Loaded>;
}
