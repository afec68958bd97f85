// Hands a task to the Agent Client Protocol agent behind the service `agent`.
// The host serves the agent's file requests from this call's allocation, under this plugin's grant.
export function describe() {
  const input_schema = { type: 'object', required: ['task'], properties: { task: { type: 'string' } } };
  const description = 'Hand a task to a coding agent that works on the files of this workspace.';
  return { api_version: 1, commands: [{ name: 'agent.delegate', description, input_schema }] };
}

export function invoke(command, { task }, host) {
  const { text, stop_reason } = host.call('agent', { task });
  return { text, finished: stop_reason === 'end_turn', stop_reason };
}
