# Runs the plugin's suite from regressions/ against the candidate.
kind: Verifier
api_version: 1
id: regression
version: 1.0.0
runtime: javascript
artifact: verifiers/regression.js
sha256: ae9d7c587457fcfb18e2bd607aebde7ee4d209daa79c4fd2fb02b1d348be7efc
