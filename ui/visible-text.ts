// Every text on the page passes through here, so none can hide or reorder anything, whichever component draws it.
import { type ComponentChildren, Fragment, options } from 'preact';
import { plain } from '../schemas/text.js';

const TEXT_PROPS = ['children', 'title', 'aria-label'];

function visible(value: ComponentChildren): ComponentChildren {
  if (typeof value === 'string') return plain(value);
  return Array.isArray(value) ? value.map(visible) : value;
}

export function makeControlCharactersVisible(): void {
  options.vnode = ({ type, props }) => {
    if (typeof type !== 'string' && type !== Fragment) return;
    const given = props as Record<string, ComponentChildren>;
    for (const name of TEXT_PROPS) if (name in given) given[name] = visible(given[name]);
  };
}
