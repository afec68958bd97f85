// The default loop: infer, make each tool call in order, and go on until the model answers with text alone.
export function describe() {
  return { api_version: 1, commands: [{ name: 'default-loop.next', description: 'Choose the next action of a run.' }] };
}

export function invoke(_command, { phase, pending, reply }) {
  if (phase === 'started') return { action: 'infer' };
  if (phase === 'inferred') return pending.length > 0 ? { action: 'call_tool', id: pending[0].id } : { action: 'end_step' };
  const done = reply !== null && reply.tool_calls.length === 0 && !reply.truncated;
  return { action: done ? 'finish' : 'start_step' };
}
