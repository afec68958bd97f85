# Runs a loop against a scripted model, and checks the log that it leaves.
kind: Verifier
api_version: 1
id: loop-contract
version: 1.0.0
runtime: javascript
artifact: verifiers/loop-contract.js
sha256: 724007f77a59a341c1f33a8976c505fec3faf46b3e796d609f1c2cf665c58f86
supports:
  - { contract: loop-evolution, proposal_schemas: [actor-loop/v1] }
