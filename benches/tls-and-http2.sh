#!/usr/bin/env bash
# Server CPU per request over TLS and HTTP/2, which loadtest does not speak, in interleaved rounds.
# Usage: benches/tls-and-http2.sh ROUNDS SERVER...   Needs wrk, h2load, openssl, two cores, ports 9525, 9545, 9546.
set -euo pipefail
rounds=$1
shift
mapfile -t servers < <(realpath "$@")
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -r "$scratch"' EXIT
cd "$scratch"

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem 2>/dev/null
stubs='"stubs": [{"predicates": [{"equals": {"path": "/orders/7"}}], "responses": [{"is": {"statusCode": 202, "body": "shipped"}}]}]'
echo "[{\"protocol\": \"http\", \"port\": 9545, $stubs}, {\"protocol\": \"https\", \"port\": 9546, $stubs}]" >mocks.json

cpu_ns() { cat /proc/"$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'; }

# Each prints how many requests were answered, and fails if any answer was an error.
with_wrk() { taskset -c 1 wrk -t 1 -c 64 -d 1s "$1" | awk '/Non-2xx|Socket errors/ { exit 1 } /requests in/ { print $1 }'; }
with_h2load() { taskset -c 1 h2load -n 150000 -c 8 -m 32 "$1" | grep -oP 'status codes: \K150000(?= 2xx)'; }

# Prints the workload, the server and its nanoseconds per request.
measure() {
  local name=$1 server=$2 pid=$3 before requests
  shift 3
  before=$(cpu_ns "$pid")
  requests=$("$@")
  echo "$name ${server##*/} $((($(cpu_ns "$pid") - before) / requests))"
}

for _ in $(seq "$rounds"); do
  for server in "${servers[@]}"; do
    taskset -c 0 "$server" --port 9525 --loglevel warn --configfile mocks.json \
      --default-tls-cert cert.pem --default-tls-key key.pem >/dev/null &
    curl --silent --retry 50 --retry-all-errors --insecure --output /dev/null https://127.0.0.1:9546/
    measure https "$server" $! with_wrk https://127.0.0.1:9546/orders/7
    measure http2 "$server" $! with_h2load http://127.0.0.1:9545/orders/7
    measure http2-tls "$server" $! with_h2load https://127.0.0.1:9546/orders/7
    kill $!
    wait $! || true
  done
done >figures

echo "workload server median-µs"
sort -k1,2 -k3n figures | awk -v rounds="$rounds" '++seen[$1 $2] == int(rounds / 2) + 1 { printf "%s %s %.2f\n", $1, $2, $3 / 1000 }'
