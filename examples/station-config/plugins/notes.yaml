kind: Plugin
api_version: 1
id: notes
version: 1.0.0
runtime: javascript
artifact: artifacts/notes.js
sha256: 01bbba89e4209ff8f2eb585a6c0f56b980e34d000e1530f6d66305be7b2306cf
commands: [notes.add, notes.list, notes.remove, notes.view]
capabilities: [workspace-read, workspace-write]
smoke: { command: notes.list, input: {} }
view: { command: notes.view, actions: [notes.add, notes.remove] }
