#!/usr/bin/env bash
# Shows that the checkers can fail. In a scratch copy of the tree, it puts each safeguard behind the
# variable SKIP, and runs the safeguard's checker with it and without it.
#
#   tests/mutations/run.sh [NAME...]
#
# CARGO and RUNNER name other commands to build with, and to run the tests under.
# SCRATCH names another folder than target to make the copy in.
set -euo pipefail
cd "$(dirname "$0")/../.."
scratch=${SCRATCH:-$PWD/target}/mutations
mkdir -p "$scratch"
rm -rf "$scratch"/{src,tests}
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents --target-directory "$scratch"
cd "$scratch"

# Replaces a text that the file must hold.
replace() {
  local file=$1 old=$2 new=$3 source
  source=$(<"$file")
  [[ $source == *"$old"* ]] || { echo "$file no longer holds \`$old\`; update $0" >&2; exit 2; }
  printf '%s\n' "${source/"$old"/"$new"}" >"$file"
}

echo 'fn skips(name: &str) -> bool { std::env::var("SKIP").is_ok_and(|it| it == name) }' >>src/lib.rs
replace src/actors/control/replay.rs \
  'disk.write(Change::Park(intents)).await' \
  'if crate::skips("park") { Ok(()) } else { disk.write(Change::Park(intents)).await }'
replace src/storage/file.rs \
  'transaction.set_two_phase_commit(true);' \
  'transaction.set_two_phase_commit(true);
   if crate::skips("fsync") { transaction.set_durability(redb::Durability::None)?; }'
replace src/actors/control/barrier.rs \
  'cluster.barrier == BarrierMode::ReadyNodes' \
  'cluster.barrier == BarrierMode::ReadyNodes && !crate::skips("barrier")'
replace src/cluster/replication/replica.rs \
  'self.ledger.find(id, now_ms)?' \
  'self.ledger.find(id, now_ms).filter(|_| !crate::skips("dedup"))?'
replace src/cluster/flows/keeper.rs \
  'ends_ms if ends_ms <= now.steady_ms' \
  'ends_ms if ends_ms <= now.steady_ms && !crate::skips("lease")'

# Each safeguard's checker, as a test program and a filter, and the complaint that it must make.
fault_run='server a_fleet_under_faults'
declare -A checker=(
  [park]=$fault_run
  [fsync]='fissure a_power_cut_leaves'
  [barrier]=$fault_run
  [dedup]=$fault_run
  [lease]='fissure no_answered_step_is_lost_or_stale'
)
declare -A complaint=(
  [park]='a parked write never happened'
  [fsync]='a power cut lost commit'
  [barrier]='was ready and did not serve a write'
  [dedup]='was applied more than once'
  [lease]='a stale answer'
)
export FAULT_NODES=3 FAULT_SECONDS=${FAULT_SECONDS:-10}
unset FISSURE_TEST_BINARY

"${CARGO:-cargo}" test --lib --test server -- --list 2>&1 >/dev/null | tee build.log

check() {
  local name filter program
  read -r name filter <<<"$2"
  program=$(sed -n "s|.*Running .*(\(.*/$name-.*\))$|\1|p" build.log)
  SKIP=$1 ${RUNNER:-} "$program" "$filter" >output.log 2>&1
}

(($#)) || set -- park fsync barrier dedup lease
declare -A is_sound
status=0
for name; do
  test=${checker[$name]:?is not a safeguard}
  if [[ ! ${is_sound[$test]:-} ]] && ! check nothing "$test"; then
    cat output.log
    echo "${test#* } fails with nothing skipped"
    exit 2
  fi
  is_sound[$test]=yes
  if ! check "$name" "$test" && grep --quiet "${complaint[$name]}" output.log; then
    echo "$name: caught by ${test#* }: ${complaint[$name]}"
  else
    cat output.log
    echo "$name: NOT CAUGHT"
    status=1
  fi
done
exit $status
