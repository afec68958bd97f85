# Runs the plugin's suite from regressions/ against the candidate.
kind: Verifier
api_version: 1
id: regression
version: 1.0.0
runtime: javascript
artifact: verifiers/regression.js
sha256: d5c06c2760bc129b9be08cfcf802f34c37e18498e91f477475e45f09fefadda3
