kind: Plugin
api_version: 1
id: notes
version: 1.0.0
runtime: javascript
artifact: artifacts/notes.js
sha256: c3d5837a52fdf5f8108cf8fd889f97981f606c336550a8dfcc43d79a6a9366e1
commands: [notes.add, notes.list]
capabilities: [workspace-read, workspace-write]
smoke: { command: notes.list, input: {} }
