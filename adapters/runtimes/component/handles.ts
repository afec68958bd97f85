// Host resources as jco takes them. A component chooses the names of the methods that jco calls, so nothing here
// inherits any: `constructor` would lead to Function.
import { LIMITS } from '../../../schemas/limits.js';

export interface Resource {
  prototype: object;
}

function unmakeable(): never {
  throw new WebAssembly.RuntimeError('it tried to construct a resource that only the host can make');
}

/** A resource type, whose constructor and static functions all do `refuse`. */
export function resource(refuse: () => never = unmakeable, statics: string[] = []): Resource {
  const type = function (): never {
    return refuse();
  };
  Object.assign(type, { prototype: { __proto__: null } }, Object.fromEntries(statics.map((name) => [name, refuse])));
  Object.setPrototypeOf(type, null);
  return type;
}

/** The resources that one call holds. They live in the host's heap, where the meter cannot see them. */
export class Handles {
  #held = 0;

  constructor(private readonly exhausted: () => never) {}

  open(type: Resource, members: object): object {
    if (++this.#held > LIMITS.component_handles) this.exhausted();
    return { __proto__: type.prototype, ...members, [Symbol.dispose]: () => this.#held-- };
  }
}
