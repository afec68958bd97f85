# Checks that the digest, the source receipt and the declared source agree.
kind: Verifier
api_version: 1
id: provenance
version: 1.0.0
runtime: javascript
artifact: verifiers/provenance.js
sha256: 9d188000eb9325c3854b0b8d701228d4202ac0685f76ecefe738cb5500dd3083
