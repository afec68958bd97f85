/** The commands whose answers a later release must repeat. `call` is the id of an invocation. */
export const QUESTIONS = (call) => [
  ['status'],
  ['log', '--limit', '1000'],
  ['log', call],
  ['allocation', 'diff'],
  ['mcp-token', 'list'],
  ['audit'],
  ['audit', '--verify'],
];
