# Rehearses the replacement and its rollback in a disposable station.
kind: Verifier
api_version: 1
id: runtime
version: 1.0.0
runtime: javascript
artifact: verifiers/runtime.js
sha256: 6102c85f31e329fce77b13492f6b6d3cb3e931f08b4634ac312d002aa6f8433c
