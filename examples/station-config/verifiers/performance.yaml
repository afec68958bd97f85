# Compares the fuel that the candidate and its predecessor use on the same calls.
kind: Verifier
api_version: 1
id: performance
version: 1.0.0
runtime: javascript
artifact: verifiers/performance.js
sha256: e239738421859213292ea69885627569cb800b3f5f2c9fd58e9fa8853421a93d
