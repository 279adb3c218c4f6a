#!/usr/bin/env bash
# Server CPU per request over TLS and HTTP/2, which loadtest does not speak, in interleaved rounds.
# Usage: benches/tls-and-http2.sh ROUNDS SERVER...   Needs h2load, openssl, two cores, ports 9525, 9545, 9546.
set -euo pipefail
rounds=$1
shift
mapfile -t servers < <(realpath "$@")
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -r "$scratch"' EXIT
cd "$scratch"

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem 2>/dev/null
stubs='"stubs": [{"predicates": [{"equals": {"path": "/orders/7"}}], "responses": [{"is": {"statusCode": 202, "body": "shipped"}}]}]'
echo "[{\"protocol\": \"http\", \"port\": 9545, $stubs}, {\"protocol\": \"https\", \"port\": 9546, $stubs}]" >mocks.json

cpu_ns() { cat /proc/"$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'; }

# Prints the workload, the server and its microseconds per request.
measure() {
  local name=$1 server=$2 pid=$3 requests=$4 before
  shift 4
  before=$(cpu_ns "$pid")
  taskset -c 1 h2load -n "$requests" "$@" >report
  grep -q "status codes: $requests 2xx" report || { cat report >&2; exit 1; }
  echo "$name ${server##*/} $((($(cpu_ns "$pid") - before) / requests))"
}

for _ in $(seq "$rounds"); do
  for server in "${servers[@]}"; do
    taskset -c 0 "$server" --port 9525 --loglevel warn --configfile mocks.json \
      --default-tls-cert cert.pem --default-tls-key key.pem >/dev/null &
    curl --silent --retry 50 --retry-all-errors --insecure --output /dev/null https://127.0.0.1:9546/
    measure https "$server" $! 60000 -c 64 --h1 https://127.0.0.1:9546/orders/7
    measure http2 "$server" $! 150000 -c 8 -m 32 http://127.0.0.1:9545/orders/7
    measure http2-tls "$server" $! 150000 -c 8 -m 32 https://127.0.0.1:9546/orders/7
    kill $!
    wait $! || true
  done
done >figures

echo "workload server median-µs"
sort -k1,2 -k3n figures | awk -v rounds="$rounds" '++seen[$1 $2] == int(rounds / 2) + 1 { printf "%s %s %.2f\n", $1, $2, $3 / 1000 }'
