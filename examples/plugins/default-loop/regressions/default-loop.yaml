kind: RegressionSuite
api_version: 1
plugin: default-loop
cases:
  - name: goes on after a reply that was cut short
    command: default-loop.next
    input: { phase: between, step: 1, pending: [], results: [], reply: { text: And then, tool_calls: [], truncated: true } }
    expect: { output: { action: start_step } }
