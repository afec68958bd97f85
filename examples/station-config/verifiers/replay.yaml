# Replays the station's own calls, and rejects an upgrade that breaks one or does something new.
kind: Verifier
api_version: 1
id: replay
version: 1.0.0
runtime: javascript
artifact: verifiers/replay.js
sha256: ed84150de4fafeebbbea553e4f32184f318517eda1eba22ce1ff8498f8b4d35c
uses_samples: true
