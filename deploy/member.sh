#!/bin/sh
# Starts one member of a fleet: member.sh OWN_HOST FIRST_HOST OTHER_HOST...
#
# The first host founds the fleet, but only while no other member is ready. If it loses its disk it
# therefore joins the others, instead of founding a second fleet beside them.
set -eu
own=$1 first=$2
shift
seeds='' founds=false
[ "$own" = "$first" ] && founds=true
for host; do
    [ "$host" = "$own" ] && continue
    seeds="$seeds$host:4790,"
    if $founds && fissure healthcheck --url "http://$host:2526/readyz" 2>/dev/null; then
        founds=false
    fi
done
$founds && seeds=''

export RIFT_CLUSTER_BIND="${RIFT_CLUSTER_BIND:-$own:4790}"
exec fissure --cluster --cluster-advertise "$own:4790" --cluster-node-name "$own" \
    --cluster-seeds "$seeds" --cluster-allow-solo="$founds"
