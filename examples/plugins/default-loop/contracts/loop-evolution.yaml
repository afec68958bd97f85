# What a change to an agent's loop must pass.
kind: CapabilityContract
api_version: 1
id: loop-evolution
version: 1.0.0
target_kinds: [actor-loop]
proposal_schema: actor-loop/v1
install_strategy: cold-replace
required_verifiers:
  - { id: provenance, version: 1.0.0, config: { require_source: true } }
  - { id: build, version: 1.0.0 }
  - { id: loop-contract, version: 1.0.0 }
  - { id: regression, version: 1.0.0 }
  - { id: runtime, version: 1.0.0 }
  - { id: performance, version: 1.0.0, when_claimed: performance }
