# Checks that the digest, the source receipt and the declared source agree.
kind: Verifier
api_version: 1
id: provenance
version: 1.0.0
runtime: javascript
artifact: verifiers/provenance.js
sha256: 8f5f9a1d5b05c76725f192237b92144edf7c16ed033a9ed09b875b1dd2b5ce96
