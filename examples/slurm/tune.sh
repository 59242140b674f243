#!/usr/bin/env bash
# Tunes on a Slurm cluster: a job array with a task for each shard, then a job that merges and exports.
#
#   tune.sh SHARDS FOLDER [flags of tuna tune...]
#   tune.sh 8 runs/llama --shapes llama70b.yaml --trials 400
#
# FOLDER must be on a file system that every node sees. It gets a store and a log for each shard,
# then tuna.db and param_map.json. A requeued task resumes, and so does the same command again.
#
# TUNA is the binary. TASK_OPTIONS and MERGE_OPTIONS go to sbatch.
set -euo pipefail
export TUNA=${TUNA:-tuna}
TASK_OPTIONS=${TASK_OPTIONS---gpus=1 --cpus-per-task=16 --mem=16G}
MERGE_OPTIONS=${MERGE_OPTIONS-}

submit() {
	if (($# < 3)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
		echo "usage: $0 SHARDS FOLDER [flags of tuna tune...]" >&2
		exit 2
	fi
	local shards=$1 folder array
	mkdir -p "$2"
	folder=$(realpath "$2")
	shift 2
	rm -f "$folder"/shard-*.done
	# shellcheck disable=SC2086 # the options are lists of words
	array=$(sbatch --parsable --job-name=tuna --array="0-$((shards - 1))" --requeue --open-mode=append \
		--output="${folder//%/%%}/shard-%a.log" $TASK_OPTIONS "$0" --task "$shards" "$folder" "$@")
	array=${array%%;*}
	# shellcheck disable=SC2086
	sbatch --parsable --job-name=tuna-merge --dependency="afterany:$array" \
		--output="${folder//%/%%}/merge.log" $MERGE_OPTIONS "$0" --merge "$shards" "$folder" >/dev/null
	echo "$array"
}

task() {
	local shards=$1 shard=$2/shard-$SLURM_ARRAY_TASK_ID
	shift 2
	trap : TERM # Slurm signals tuna too; this shell must outlive it while it saves
	"$TUNA" tune "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" --db "$shard.db"
	touch "$shard.done"
}

# Whatever the shards have stored is merged, but only a complete run is exported.
merge() {
	local shards=$1 folder=$2 unfinished=() i
	"$TUNA" merge --db "$folder/tuna.db" "$folder"/shard-*.db
	for ((i = 0; i < shards; i++)); do
		[[ -e $folder/shard-$i.done ]] || unfinished+=("$i")
	done
	if ((${#unfinished[@]})); then
		echo "unfinished shards: ${unfinished[*]}; see their logs, and submit again to resume" >&2
		exit 1
	fi
	"$TUNA" export --db "$folder/tuna.db" -o "$folder/param_map.json"
}

case ${1-} in
--task) task "${@:2}" ;;
--merge) merge "${@:2}" ;;
*) submit "$@" ;;
esac
