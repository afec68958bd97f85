kind: Grant
api_version: 1
plugin: slug
contract: strict
