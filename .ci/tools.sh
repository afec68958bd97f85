# Source this to put on PATH the outside programs that the tests run. Those that are missing go into a cache folder.
# Debian's servers are unpacked and not installed, so that no service starts.
station_tools=${STATION_TOOLS:-${TMPDIR:-/tmp}/station-tools}
mkdir -p "$station_tools/bin" "$station_tools/debian"
export PATH="$PATH:/usr/sbin:$station_tools/bin"

# from_debian PATH_OF_PROGRAM PACKAGE...
from_debian() (
  program=$1 root=$station_tools/debian
  shift
  command -v "${program##*/}" >/dev/null && exit
  downloads=$(mktemp -d)
  trap 'rm -rf "$downloads"' EXIT
  cd "$downloads" || exit
  apt-get download "$@" || { apt-get update && apt-get download "$@"; } || exit
  for package in *.deb; do dpkg-deb --extract "$package" "$root" || exit; done
  launcher=$station_tools/bin/${program##*/}
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
    "$root/usr/lib/$(uname -m)-linux-gnu" "$root/$program" >"$launcher"
  chmod +x "$launcher"
)

# from_conda PACKAGE PROGRAM...
from_conda() (
  prefix=$station_tools/conda/$1 package=$1
  shift
  command -v "$1" >/dev/null && exit
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package" || exit
  for program; do ln -sf "$prefix/bin/$program" "$station_tools/bin/"; done
)

# The MCP conformance suite and npm 12 need Node 22. It is not on PATH, so that the tests keep the Node that they were
# started with.
export STATION_NODE_22=$station_tools/conda/nodejs/bin/node
node_22() (
  [ -x "$STATION_NODE_22" ] && exit
  micromamba create --yes --quiet --prefix "${STATION_NODE_22%/bin/node}" --override-channels --channel conda-forge 'nodejs>=22.22.2,<23'
)

mcp_conformance() (
  command -v mcp-conformance >/dev/null && exit
  suite=$station_tools/conformance launcher=$station_tools/bin/mcp-conformance
  npm install --prefix "$suite" --ignore-scripts --loglevel error @modelcontextprotocol/conformance@0.2.0-alpha.12 || exit
  # Each scenario starts the suite again. Cached bytecode and no extra certificates halve that time.
  printf '#!/usr/bin/env bash\nNODE_COMPILE_CACHE=%q NODE_EXTRA_CA_CERTS= exec %q %q "$@"\n' \
    "$suite/bytecode" "$STATION_NODE_22" "$suite/node_modules/.bin/conformance" >"$launcher"
  chmod +x "$launcher"
)

# The official Python SDK, for the version of Python that the sandbox runs.
export STATION_PYTHON_SDK=$station_tools/conda/mcp
python_sdk() (
  [ -d "$STATION_PYTHON_SDK/lib" ] && exit
  version=$(PATH=/usr/local/bin:/usr/bin:/bin python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])') || exit
  micromamba create --yes --quiet --prefix "$STATION_PYTHON_SDK" --override-channels --channel conda-forge "python=$version" mcp
)

# Chromium needs too many libraries and fonts to be unpacked, so it is installed.
chromium_browser() (
  command -v chromium >/dev/null && exit
  install='apt-get update && apt-get install --yes --quiet --no-install-recommends chromium fonts-liberation'
  if [ "$(id -u)" = 0 ]; then sh -c "$install"; else sudo sh -c "$install"; fi
)

chromium_browser
from_debian usr/bin/promtool prometheus
from_debian usr/bin/docker-registry docker-registry
from_debian usr/sbin/sshd openssh-server libwrap0
from_conda openssh ssh ssh-keygen
from_conda gnupg gpg gpgconf
from_conda oras oras
from_conda gitea gitea
from_conda actionlint actionlint
from_conda postgresql initdb postgres
from_conda uv uv
from_conda go-nocgo go
node_22
mcp_conformance
python_sdk

# Run by root, sshd drops its privileges to an account and a folder that installing the package would have made.
if [ "$(id -u)" = 0 ]; then
  mkdir -p /run/sshd
  id sshd >/dev/null 2>&1 || useradd --system --home-dir /run/sshd --shell /usr/sbin/nologin sshd
fi
