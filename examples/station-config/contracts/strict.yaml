# Also demands a declared source and a regression suite. A grant chooses it with `contract: strict`.
kind: CapabilityContract
api_version: 1
id: strict
version: 1.0.0
target_kinds: [tool]
required_verifiers:
  - { id: provenance, version: 1.0.0, config: { require_source: true } }
  - { id: regression, version: 1.0.0, config: { require_suite: true } }
  - { id: runtime, version: 1.0.0 }
