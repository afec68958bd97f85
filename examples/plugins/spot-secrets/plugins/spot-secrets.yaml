kind: Plugin
api_version: 1
id: spot-secrets
version: 1.0.0
runtime: javascript
artifact: artifacts/spot-secrets.js
sha256: c0472077556eae4fe63ea4f220f6d3e1912508fecaa25de362658ad87dce2e7b
commands: [resolve, spot-secrets.read]
bound:
  hooks: [after-tool]
