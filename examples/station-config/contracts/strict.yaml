# Also demands a regression suite, and a source that rebuilds to the pinned bytes.
# A grant chooses it with `contract: strict`.
kind: CapabilityContract
api_version: 1
id: strict
version: 1.0.0
target_kinds: [tool]
required_verifiers:
  - { id: provenance, version: 1.0.0, config: { require_source: true } }
  - { id: build, version: 1.0.0 }
  - { id: regression, version: 1.0.0, config: { require_suite: true } }
  - { id: replay, version: 1.0.0 }
  - { id: runtime, version: 1.0.0 }
  - { id: performance, version: 1.0.0, when_claimed: performance }
