kind: Plugin
api_version: 1
id: protect-paths
version: 1.1.0
runtime: javascript
artifact: artifacts/protect-paths.js
sha256: 83b91981c4a32e4f5be5e85ebb5e035d82130f0d3da25a25972eef7de7a66b1c
commands: [resolve, protect-paths.gate]
bound:
  tool_gates: { exact: [protect-paths.gate] }
