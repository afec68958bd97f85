kind: Grant
api_version: 1
plugin: spot-secrets
intercepts: true
