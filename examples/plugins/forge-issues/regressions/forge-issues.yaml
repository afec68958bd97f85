kind: RegressionSuite
api_version: 1
plugin: forge-issues
cases:
  - name: leaves out pull requests
    command: issues.list
    input: { owner: example, repo: site }
    services:
      forge:
        - status: 200
          headers: {}
          body: '[{"number": 2, "title": "Fix it", "pull_request": {}}, {"number": 1, "title": "It is broken"}]'
    expect:
      output: [{ number: 1, title: It is broken }]

  - name: reports a refusal
    command: issues.list
    input: { owner: example, repo: site }
    services:
      forge: [{ status: 404, headers: {}, body: '' }]
    expect: { error: answered 404 }
