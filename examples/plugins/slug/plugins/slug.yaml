kind: Plugin
api_version: 1
id: slug
version: 1.0.0
runtime: javascript
artifact: artifacts/slug.js
sha256: 9adbf4bd99a8a7bce5f246314856686c5105eab7bedcef168d031fc5da8bdb5d
commands: [slug.make]
source:
  path: sources/slug
  sha256: c5fab2d031ad310220f081a3db34a7182dd2f02f48e1fe6654a72ad287bf1551
  toolchain: join-js
  entry: out/plugin.mjs
