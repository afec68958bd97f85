kind: Grant
api_version: 1
plugin: plugin-builder
capabilities: [service-call, workspace-read, workspace-write]
services: [builder]
# The call's clock runs while a toolchain builds and while verifiers try a proposal.
limits: { timeout_ms: 300000 }
