# Admits a plugin that has no source or no regression suite; its report then says so.
kind: CapabilityContract
api_version: 1
id: standard
version: 1.0.0
target_kinds: [tool]
required_verifiers:
  - { id: provenance, version: 1.0.0 }
  - { id: regression, version: 1.0.0 }
  - { id: replay, version: 1.0.0 }
  - { id: runtime, version: 1.0.0 }
  - { id: performance, version: 1.0.0, when_claimed: performance }
