# Runs the plugin's suite from regressions/ against the candidate.
kind: Verifier
api_version: 1
id: regression
version: 1.0.0
runtime: javascript
artifact: verifiers/regression.js
sha256: bfa64eeedcb2b3c7da7f70b43b5139c60e380a56b99c763fe034d6d697324e66
