# Runs a loop against a scripted model, and checks the log that it leaves.
kind: Verifier
api_version: 1
id: loop-contract
version: 1.0.0
runtime: javascript
artifact: verifiers/loop-contract.js
sha256: e1c44702bddaf9f84f84a342aad1d47ead1c34a0ff5539bef0e2da680277a7ec
supports:
  - { contract: loop-evolution, proposal_schemas: [actor-loop/v1] }
