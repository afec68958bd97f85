kind: Grant
api_version: 1
plugin: notes
capabilities: [workspace-read, workspace-write]
