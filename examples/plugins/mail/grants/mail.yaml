kind: Grant
api_version: 1
plugin: mail
capabilities: [service-call]
services: [mail-api]
