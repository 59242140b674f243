#!/usr/bin/env bash
# Tests tune.sh against a real one-node Slurm, requeueing one task and cancelling another midway.
#
#   sudo examples/slurm/test.sh PATH_OF_TUNA
#
# It installs Debian's Slurm if there is none. The cluster lives in a temporary folder and in a
# network namespace that has only loopback, so it cannot meet a real one.
set -euo pipefail
TUNA=$(realpath "${1:?usage: $0 PATH_OF_TUNA}")
here=$(dirname "$(realpath "$0")")
shards=3 problems=6 trials=1200

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

if [[ ${2-} != --isolated ]]; then
	((EUID == 0)) || fail "starting Slurm needs root"
	if ! type slurmctld slurmd sbatch munged ip jq &>/dev/null; then
		apt-get update -qq
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends slurmctld slurmd slurm-client munge iproute2 jq
	fi
	exec unshare --net --uts "$0" "$TUNA" --isolated
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with no second address, getaddrinfo takes the host to have no IPv4
hostname localhost

work=$(mktemp -d)
daemons=()
finish() {
	local status=$?
	((status == 0)) || tail -n 15 "$work"/*.log "$work"/run/*.log >&2 || true
	if ((${#daemons[@]})); then
		timeout 5 scancel --me || true
		kill "${daemons[@]}" || true
	fi
	wait
	rm -rf "$work"
}
trap finish EXIT
chmod 755 "$work"
cd "$work"

await() { # WHAT COMMAND...
	local deadline=$((SECONDS + 180))
	until "${@:2}"; do
		((SECONDS < deadline)) || fail "timed out waiting for $1"
		sleep 0.2
	done
}

start_cluster() {
	export SLURM_CONF=$work/slurm.conf
	cat >"$SLURM_CONF" <<-END
		ClusterName=tuna
		SlurmctldHost=localhost(127.0.0.1)
		SlurmUser=root
		AuthInfo=socket=$work/munge.socket,cred_expire=5
		StateSaveLocation=$work/state
		SlurmdSpoolDir=$work/spool
		SlurmctldPidFile=$work/slurmctld.pid
		SlurmdPidFile=$work/slurmd.pid
		ProctrackType=proctrack/linuxproc
		MpiDefault=none
		MailProg=/bin/true
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU
		SchedulerParameters=sched_interval=1,batch_sched_delay=0
		SlurmdParameters=config_overrides
		NodeName=localhost NodeAddr=127.0.0.1 CPUs=$shards
		PartitionName=main Nodes=localhost Default=YES
	END
	mkdir state spool
	(umask 077 && head -c 128 /dev/urandom >munge.key)
	munged --foreground --key-file=munge.key --socket="$work/munge.socket" --pid-file="$work/munge.pid" --seed-file="$work/munge.seed" &>munge.log &
	daemons+=($!)
	await munge test -S munge.socket
	slurmctld -D &>slurmctld.log &
	daemons+=($!)
	slurmd -D -N localhost &>slurmd.log &
	daemons+=($!)
	await "the node" node_is_idle
}

# The times are made up. The spaces are large so that a shard takes some seconds.
write_recordings() {
	mkdir recordings
	for size in $(seq $problems); do
		jq -nc --argjson size "$size" '{kernel_name: "bowl", problem_size: $size, tune_params_keys: ["x", "y", "z"], cache:
			[range(16) as $x | range(16) as $y | range(16) as $z |
			 {key: "\($x),\($y),\($z)", value: {time: (1 + ([$x - $size, $y - 7, $z - 9] | map(. * .) | add))}}] | from_entries}' >"recordings/$size.json"
	done
}

node_is_idle() { [[ $(sinfo -h -o %t 2>/dev/null) == idle ]]; }
queue_is_empty() { [[ -z $(squeue -h) ]]; }
stored() { "$TUNA" status --db "run/$1.db" --json 2>/dev/null | jq '[.results[].trials] | add // 0'; }
has_begun() { [[ $(stored "$1") -gt 0 ]]; }
submit() {
	TUNA=$TUNA TASK_OPTIONS='' "$here/tune.sh" $shards run --replay recordings --trials $trials --json
}
added_by_last_run() { sed -n '/^{/,/^}/p' "run/$1.log" | jq -s '[last.results[].new_trials] | add'; }

start_cluster
write_recordings
per_shard=$((problems * trials / shards))

array=$(submit)
await "shard 0" has_begun shard-0
scontrol requeue "${array}_0"
await "shard 1" has_begun shard-1
scancel "${array}_1"
await "the first run" queue_is_empty

[[ $(grep -c 'stopped by a signal' run/shard-0.log) == 1 ]] || fail "shard 0 was not interrupted"
(($(stored shard-0) == per_shard && $(added_by_last_run shard-0) < per_shard)) || fail "shard 0 did not resume after its requeue"
saved=$(stored shard-1)
((saved < per_shard)) || fail "shard 1 was not cancelled midway"
grep -q 'unfinished shards: 1;' run/merge.log || fail "the merge did not name the cancelled shard"
[[ ! -e run/param_map.json ]] || fail "an incomplete run was exported"

submit >/dev/null
await "the second run" queue_is_empty

(($(added_by_last_run shard-1) == per_shard - saved)) || fail "shard 1 lost or repeated trials"
(($(added_by_last_run shard-0) + $(added_by_last_run shard-2) == 0)) || fail "a finished shard did more work"
(($(stored tuna) == problems * trials)) || fail "the merged store has $(stored tuna) trials"
jq -e --argjson n $problems '.entries | length == $n and all(.config == {x: .problem.size_x, y: 7, z: 9})' run/param_map.json >/dev/null ||
	fail "the param map lacks a problem's best config"
echo "ok: $problems problems in $shards shards, one requeued and one cancelled after $saved trials"
