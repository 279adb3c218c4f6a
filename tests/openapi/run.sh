#!/bin/bash
# Checks a server against its own /openapi.json with schemathesis.
# Usage: tests/openapi/run.sh path/to/fissure [FLAGS FOR `schemathesis run`]
set -euo pipefail
here=$(dirname "$(realpath "$0")")
binary=$(realpath "$1")

# Generated configs name any host and port, so both programs get a network that has only loopback.
if [[ ${2:-} != --isolated ]]; then
    exec unshare --map-root-user --net "$0" "$binary" --isolated "${@:2}"
fi
ip link set lo up
scratch=$(mktemp -d)
cd "$scratch"
trap 'kill $(jobs -p); wait; rm -r "$scratch"' EXIT

"$binary" --host 127.0.0.1 --shards 1 --api-key openapi-check --loglevel error &
SCHEMATHESIS_HOOKS=$here/hooks.py PYTHONDONTWRITEBYTECODE=1 \
    schemathesis --config-file "$here/schemathesis.toml" \
    run http://127.0.0.1:2525/openapi.json --wait-for-schema 30 --no-shrink "${@:3}"
