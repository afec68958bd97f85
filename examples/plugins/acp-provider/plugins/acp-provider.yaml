kind: Plugin
api_version: 1
id: acp-provider
version: 1.0.0
runtime: javascript
artifact: artifacts/acp-provider.js
sha256: e5157414a24a3608c78947d4f18b32603ff11d67f036b0fd3e4ec7467624abc9
commands: [agent.delegate]
capabilities: [service-call, workspace-read, workspace-write]
