# Replays the station's own calls, and rejects an upgrade that breaks one or does something new.
kind: Verifier
api_version: 1
id: replay
version: 1.0.0
runtime: javascript
artifact: verifiers/replay.js
sha256: fd6f15424affa0740744cc0503f5b754b0173b8ca606fcfcf1b01db0a081cb01
uses_samples: true
