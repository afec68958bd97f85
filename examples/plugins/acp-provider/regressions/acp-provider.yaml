kind: RegressionSuite
api_version: 1
plugin: acp-provider
cases:
  - name: says when the agent did not finish
    command: agent.delegate
    input: { task: Fix the typo }
    services:
      agent: [{ text: I began, stop_reason: max_tokens }]
    expect:
      output: { text: I began, finished: false, stop_reason: max_tokens }
