// Makes a function body of the JavaScript with which jco joins a component's modules, because an ES module can never be unloaded.

/**
 * For each instance, jco defines subclasses that only hand their constructors that instance's state. V8 then works out the shape of
 * their objects anew, which takes a third of a small call. These declarations replace jco's own, and bind the state instead.
 * package.json pins jco's version, so that the names fit.
 */
const BOUND_CLASSES = `
function $cm$initializeComponentAsyncStateClass(context) {
  const shared = $cm$sharedComponentAsyncState ??= $cm$defineComponentAsyncState();
  return Object.assign(shared.bind(null, context), shared);
}
function $cm$initializeRepTableClass(context) {
  const shared = $cm$sharedRepTable ??= $cm$defineRepTable();
  const free = Symbol('RepTable.free');
  return Object.assign(shared.bind(null, context, { free }), { FREE: free });
}
function $cm$initializeWaitableClass() {
  return $cm$sharedWaitable ??= $cm$defineWaitable();
}`;

/** The function gives jco's `instantiate`. */
export function glueBody(module: string): string {
  return `'use strict';${module.replace(/^export /gm, '')}${BOUND_CLASSES}\nreturn instantiate;`;
}
