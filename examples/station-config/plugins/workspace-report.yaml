kind: Plugin
api_version: 1
id: workspace-report
version: 1.0.0
runtime: wasm-component
artifact: artifacts/workspace-report.wasm
sha256: ba6cbdcdc17075e9ab8ef7697900dfc500a0b220e344656a0cce7dace07d6f78
commands:
  - workspace.report
  - workspace.note
  - workspace.remove
  - workspace.read
  - diagnostic.spin # never returns, to show that a runaway call fails alone
capabilities: [workspace-read, workspace-write]
smoke: { command: workspace.report, input: {} }
