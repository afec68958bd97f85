#!/bin/sh
# Run this in an unpacked tarball. It installs the locked dependencies there, and puts `station` on the PATH.
# `npm install --global` would choose the versions anew, and under npm 12 would not build SQLite.
set -eu
cd "$(dirname "$0")/.."

if [ -f tsconfig.json ]; then
  echo 'This is a checkout and not an unpacked tarball: run npm ci, then npm link.' >&2
  exit 2
fi

# npm leaves package-lock.json out of a tarball, so the build ships it under another name.
cp dist/lock.json package-lock.json
# The tarball is built already, and npm 10 runs `prepare` on a link despite --ignore-scripts.
npm pkg delete scripts.prepare
npm ci --omit=dev --ignore-scripts
npm rebuild better-sqlite3
npm link --ignore-scripts
