# Runs the plugin's suite from regressions/ against the candidate.
kind: Verifier
api_version: 1
id: regression
version: 1.0.0
runtime: javascript
artifact: verifiers/regression.js
sha256: a6219e6ff9f0331f2ba77aed95f9be116c59a2f6d898995ee561d446831f66c7
