#!/usr/bin/env bash
# What sharing costs: CPU per request of one server with two shards, against two servers with one
# each, on the same two cores under the same generators, in interleaved rounds.
# Usage: benches/two-shards.sh ROUNDS FISSURE   Needs wrk, two cores, ports 9525 to 9527 and 9540 to 9569.
set -euo pipefail
rounds=$1
fissure=$(realpath "$2")
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -r "$scratch"' EXIT
cd "$scratch"

names=(static recording cycling transitions)
step() { echo "{\"scenarioName\": \"s\", \"requiredScenarioState\": \"$1\", \"newScenarioState\": \"$2\", \"responses\": [{\"is\": {}}]}"; }
fields=(
  '"stubs": [{"responses": [{"is": {"body": "a"}}]}]'
  '"recordRequests": true, "stubs": [{"responses": [{"is": {"body": "a"}}]}]'
  '"stubs": [{"responses": [{"is": {"body": "a"}}, {"is": {"body": "b"}}]}]'
  "\"stubs\": [$(step Started paid), $(step paid Started)]"
)

# Server N has its imposters on ports 9540 + 10 N and up.
start() {
  local number=$1 cores=$2
  for work in "${!names[@]}"; do
    echo "{\"protocol\": \"http\", \"port\": $((9540 + 10 * number + work)), ${fields[work]}}"
  done | paste -sd, | sed 's/.*/[&]/' >"$number.json"
  taskset -c "$cores" "$fissure" --port $((9525 + number)) --configfile "$number.json" >/dev/null &
  servers[number]=$!
  curl --silent --retry 50 --retry-all-errors --output /dev/null "http://127.0.0.1:$((9540 + 10 * number))/"
}
start 0 0,1
start 1 0
start 2 1

cpu_ns() { for pid in "${servers[@]}"; do cat /proc/"$pid"/task/*/schedstat; done | awk '{ sum += $1 } END { printf "%.0f", sum }'; }
generate() { taskset -c "$1" wrk -t 1 -c 32 -d 1s "http://127.0.0.1:$2/" | awk '/Non-2xx|Socket errors/ { exit 1 } /requests in/ { print $1 }'; }

# Nanoseconds per request, with a generator on each core for each of the two ports.
measure() {
  local before generators=()
  before=$(cpu_ns)
  for core in 0 1; do
    for half in 1 2; do
      generate "$core" "${!half}" >"requests-$core-$half" &
      generators+=($!)
    done
  done
  for generator in "${generators[@]}"; do wait "$generator"; done
  cat requests-* | awk -v cpu=$(($(cpu_ns) - before)) '{ sum += $1 } END { print cpu / sum }'
}

echo "workload, and two shards over two servers in each round, sorted"
for work in "${!names[@]}"; do
  for _ in $(seq "$rounds"); do
    shared=$(measure $((9540 + work)) $((9540 + work)))
    apart=$(measure $((9550 + work)) $((9560 + work)))
    awk -v shared="$shared" -v apart="$apart" 'BEGIN { printf "%.3f\n", shared / apart }'
  done | sort -n | xargs echo "${names[work]}"
done
