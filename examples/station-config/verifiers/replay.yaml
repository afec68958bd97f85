# Replays the station's own calls, and rejects an upgrade that breaks one or does something new.
kind: Verifier
api_version: 1
id: replay
version: 1.0.0
runtime: javascript
artifact: verifiers/replay.js
sha256: 364f37ea66cdf26f7ceb403bc6b3f9c2967e6a43b49bab6883f6a72dd4e4bd12
uses_samples: true
