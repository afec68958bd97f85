kind: Plugin
api_version: 1
id: compiler
version: 1.0.0
runtime: javascript
artifact: artifacts/compiler.js
sha256: 6563ce98ddead9a212b041c6992db7194be7b112e93cfe7f6d8f1f3929917f23
commands: [compiler.build]
capabilities: [toolchain-use, workspace-read, workspace-write]
