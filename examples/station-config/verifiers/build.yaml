# Rebuilds the artifact from its source with a toolchain, and requires the pinned digest.
kind: Verifier
api_version: 1
id: build
version: 1.0.0
runtime: javascript
artifact: verifiers/build.js
sha256: 051dc91fb49a91b148442ee5fd441bad77390239c884924d4cb0af1a2618e5f9
