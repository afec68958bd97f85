kind: Grant
api_version: 1
plugin: workspace-report
capabilities: [workspace-read, workspace-write]
