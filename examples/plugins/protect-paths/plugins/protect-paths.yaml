kind: Plugin
api_version: 1
id: protect-paths
version: 1.0.0
runtime: javascript
artifact: artifacts/protect-paths.js
sha256: c101d4fde1f175aacb8a0ba3f113711ae8fc4c052230f88e90f26ae76e797d5f
commands: [resolve, protect-paths.gate]
bound:
  tool_gates: { exact: [protect-paths.gate] }
