kind: Grant
api_version: 1
plugin: forge-issues
capabilities: [service-call]
services: [forge]
