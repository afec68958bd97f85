kind: Plugin
api_version: 1
id: plugin-builder
version: 1.0.0
runtime: javascript
artifact: artifacts/plugin-builder.js
sha256: 725375054747a39f8ca7e1e62e3edf4b42c2bc9dfe84ee7a564adf0a41cdf599
commands:
  - builder.checkout
  - builder.list
  - builder.read
  - builder.write
  - builder.history
  - builder.reports
  - builder.build
  - builder.probe
  - builder.freeze
capabilities: [service-call, workspace-read, workspace-write]
