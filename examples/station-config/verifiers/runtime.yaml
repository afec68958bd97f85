# Rehearses the replacement and its rollback in a disposable station.
kind: Verifier
api_version: 1
id: runtime
version: 1.0.0
runtime: javascript
artifact: verifiers/runtime.js
sha256: d98560235b1ff1b54c03f75648cae74ff1c65db18d1e6e3bc1417ed9b868a807
