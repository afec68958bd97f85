kind: Plugin
api_version: 1
id: default-loop
version: 1.0.0
runtime: javascript
target_kind: actor-loop
artifact: artifacts/default-loop.js
sha256: cb5fb77a421d61eb14aa2eb0ba0524f9e47b5d967fed314421cbbec4b0e7fdcb
commands: [default-loop.next]
source:
  path: sources/default-loop
  sha256: 6e1632e60028686e8a8d2b5d6052781473179e1ff545f200c73f0cc5d5bbe3c2
  toolchain: join-js
  entry: out/plugin.mjs
