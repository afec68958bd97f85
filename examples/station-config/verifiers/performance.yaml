# Compares the fuel that the candidate and its predecessor use on the same calls.
kind: Verifier
api_version: 1
id: performance
version: 1.0.0
runtime: javascript
artifact: verifiers/performance.js
sha256: c4dbe1cc4ebbf2777d109f6987847d9a346d98cdfb230e4cc894c14a8b8db51a
