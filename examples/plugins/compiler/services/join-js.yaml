# Joins the files of src/ into one module, in the order of their names, and checks its syntax.
kind: Service
api_version: 1
id: join-js
toolchain:
  command:
    - sh
    - -ec
    - |
      mkdir -p out
      cat src/*.js > out/plugin.mjs
      node --check out/plugin.mjs
