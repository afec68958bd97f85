kind: Grant
api_version: 1
plugin: protect-paths
intercepts: true
