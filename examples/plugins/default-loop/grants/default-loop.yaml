kind: Grant
api_version: 1
plugin: default-loop
contract: loop-evolution
