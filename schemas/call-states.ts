/** A tool call is `blocked` or `answered` if its tool never ran: it was refused, or a tool gate gave the result. */
export const CALL_STATES = [
  'running',
  'succeeded',
  'failed',
  'cancelled',
  'interrupted',
  'blocked',
  'answered',
] as const;
