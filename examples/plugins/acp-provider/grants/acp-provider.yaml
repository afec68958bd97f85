kind: Grant
api_version: 1
plugin: acp-provider
capabilities: [service-call, workspace-read, workspace-write]
services: [agent]
limits: { timeout_ms: 600000 }
