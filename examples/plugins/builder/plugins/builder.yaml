kind: Plugin
api_version: 1
id: builder
version: 1.0.0
runtime: javascript
artifact: artifacts/builder.js
sha256: 15366cf7322de8561cd84af23e79b36afc56a3221e9f286fb4f5098151402ed3
commands: [builder.build]
capabilities: [toolchain-use, workspace-read, workspace-write]
