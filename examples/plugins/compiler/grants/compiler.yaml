kind: Grant
api_version: 1
plugin: compiler
capabilities: [toolchain-use, workspace-read, workspace-write]
services: [join-js]
# The call's clock runs while the toolchain does.
limits: { timeout_ms: 300000 }
