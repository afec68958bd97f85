kind: Plugin
api_version: 1
id: protect-paths
version: 1.0.0
runtime: javascript
artifact: artifacts/protect-paths.js
sha256: 9d41e8066cf9825523847dfd43a413bc643ce900107e42fa9383a79f23e0219d
commands: [resolve, protect-paths.gate]
bound:
  tool_gates: { exact: [protect-paths.gate] }
