kind: Station
api_version: 1
default_contract: standard
