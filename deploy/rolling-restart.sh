#!/bin/bash
# Runs nginx.conf and member.sh on loopback, restarts each of three nodes under load, and fails if
# one request does. It needs nginx and wrk. Usage: deploy/rolling-restart.sh path/to/fissure
set -euo pipefail
deploy=$(dirname "$(realpath "$0")")
PATH=$(dirname "$(realpath "$1")"):$PATH:/usr/sbin
net=127.25.0
scratch=$(mktemp -d)
cd "$scratch"
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -r "$scratch"' EXIT

start_node() {
    mkdir -p "$1"
    (
        cd "$1"
        export MB_HOST=$net.$1 RIFT_FRONT_DOOR=$net.$1:8080 RIFT_CLUSTER_PROBE_BIND=$net.$1:2526
        export MB_CONFIGFILE=$deploy/../examples/shop.json MB_DATADIR=. FISSURE_SHARDS=1
        export RIFT_CLUSTER_SECRET=$scratch
        exec sh "$deploy/member.sh" "$net.$1" $net.{1,2,3} >>log 2>&1
    ) &
    await "http://$net.$1:2526/readyz" || { cat "$1/log"; exit 1; }
}

await() {
    for _ in {1..300}; do
        fissure healthcheck --url "$1" 2>/dev/null && return
        sleep 0.1
    done
    return 1
}

for node in 1 2 3; do start_node $node; done
temporary=$(printf '%s_temp_path tmp; ' client_body proxy fastcgi uwsgi scgi)
sed -E "s/node([123]):/$net.\1:/; s/listen /listen $net.10:/; s/^http \{/& $temporary/" \
    "$deploy/nginx.conf" >nginx.conf
nginx -p "$scratch" -c nginx.conf -e nginx.log -g 'daemon off; pid nginx.pid;' &
await "http://$net.10:8080/products/7" || { cat nginx.log; exit 1; }

echo 'wrk.method = "POST"; wrk.body = "<shipment><country>NZ</country></shipment>"' >post.lua
wrk -t1 -c4 -d10m "http://$net.10:8080/products/7" >get.txt &
loads=($!)
wrk -t1 -c4 -d10m -s post.lua "http://$net.10:8080/shipping/quote" >post.txt &
loads+=($!)
for node in 1 2 3; do
    fissure stop --pidfile $node/mb.pid
    start_node $node
    echo "restarted node $node"
done
kill -INT "${loads[@]}"
wait "${loads[@]}"

fissure cluster status --host $net.1
cat get.txt post.txt
if grep -Eq 'Non-2xx|Socket errors| 0 requests' get.txt post.txt; then
    grep -v 'Connection refused' nginx.log | tail
    exit 1
fi
echo "no request failed"
