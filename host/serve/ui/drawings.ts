// Plugins' views. Each drawing is bound to the generation that drew it, and acts only while that has served without a break.
import { LRUCache } from 'lru-cache';
import type { View, ViewBlock } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { isView } from '../../../schemas/generated/validators.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { clip, count } from '../../../schemas/text.js';
import { violationText } from '../../../schemas/violation.js';
import type { InvokeRequest } from '../../../station/invoke/invoker.js';
import type { Invocation } from '../../../station/invoke/records.js';
import type { Owner } from '../../owner/owner.js';
import { randomId } from '../sign-in/links.js';

interface Drawing {
  plugin: string;
  generation: number;
  actions: string[];
  /** What has happened to the plugin since, once the drawing can no longer act. */
  outdated?: string;
}

/** What a schema cannot check. */
function faultsOf({ table, form }: ViewBlock, actions: string[]): string[] {
  const { rows = [], columns = [] } = table ?? {};
  const controls = [...rows.flatMap(({ buttons }) => buttons), ...(form ? [form] : [])];
  return [
    ...controls
      .filter(({ action }) => !actions.includes(action))
      .map(({ action }) => `offers ${action}, which is not among view.actions in its manifest`),
    ...rows
      .filter(({ cells }) => cells.length !== columns.length)
      .map(({ cells }) => `has a row of ${count(cells.length, 'cell')} under ${count(columns.length, 'column')}`),
    ...(form?.fields ?? [])
      .filter(({ type, choices }) => (type === 'choice') !== choices.length > 0)
      .map(({ name }) => `has a field ${name} that needs both the type choice and choices, or neither`),
  ];
}

export class Drawings {
  readonly #drawings = new LRUCache<string, Drawing>({ max: LIMITS.ui_drawings });

  constructor(private readonly owner: Owner) {
    // A revocation must count even if it is lifted before the next action.
    owner.changes.listen(() => this.#drawings.forEach((drawing) => this.#review(drawing)));
  }

  async draw(caller: string, plugin: string): Promise<{ drawing: string; generation: number; view: View }> {
    const serving = this.owner.station.registry.serving(plugin);
    if (!serving?.manifest.view)
      throw new StationError('plugin_unknown', `no plugin ${clip(plugin, 200)} serves with a view`);
    const { command, actions } = serving.manifest.view;
    const [id, drawing] = [randomId(), { plugin, generation: serving.generation, actions }];
    this.#drawings.set(id, drawing);
    const { output, error } = await this.#invoke(id, { caller, command, input: {} });
    if (error) throw StationError.from(error);
    const view: unknown = output;
    const invalid = (why: string): StationError => new StationError('output_invalid', `${command} ${why}`);
    if (!isView(view)) throw invalid(`returned no view: ${violationText(isView)}`);
    const [fault] = view.blocks.flatMap((block) => faultsOf(block, actions));
    if (fault) throw invalid(fault);
    return { drawing: id, generation: drawing.generation, view };
  }

  async act(caller: string, id: string, command: string, input: Json): Promise<Invocation> {
    const { plugin, actions } = this.require(id);
    if (!actions.includes(command))
      throw new StationError('command_unknown', `the view of ${plugin} has no action ${clip(command, 200)}`);
    return this.#invoke(id, { caller, command, input });
  }

  /** It throws unless the drawing can still act. */
  require(id: string): Drawing {
    const drawing = this.#drawings.get(id);
    if (drawing && !this.#review(drawing)) return drawing;
    const why = drawing ? `${drawing.plugin} ${drawing.outdated} after this view was drawn` : 'this view is too old';
    throw new StationError('view_outdated', `${why}, so it can no longer act`);
  }

  #review(drawing: Drawing): string | undefined {
    const { registry } = this.owner.station;
    const serving = registry.serving(drawing.plugin);
    if (!serving) drawing.outdated ??= 'was removed';
    else if (serving.generation !== drawing.generation) drawing.outdated ??= 'was replaced';
    else if (serving.grant.disabled || registry.revocations.of(drawing.plugin)) drawing.outdated ??= 'was revoked';
    return drawing.outdated;
  }

  /** The call may wait for a cold replacement, so the drawing is checked as it starts. */
  async #invoke(id: string, call: Pick<InvokeRequest, 'caller' | 'command' | 'input'>): Promise<Invocation> {
    const { station, events } = this.owner;
    const requireAllowed = (): void => void this.require(id);
    const invocation = await (await station.invoker.begin({ ...call, allocation: 'default', requireAllowed })).ended;
    events.emit('invocation', invocation);
    return invocation;
  }
}
