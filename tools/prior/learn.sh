#!/usr/bin/env bash
# Learns the next shipped prior on an sm_90 card with 16 cores, in about seven minutes. An empty cache leaves time
# for fewer trials, so a second run into a new folder does better. Run it from the checkout's root:
#
#   tools/map/list.sh > models.json
#   mkdir FOLDER
#   tools/prior/learn.sh FOLDER models.json
#   cp FOLDER/shipped.prior internal/prior
#
# The prior that tuna has now suggests where to look, but none of its trials carry over.
# A search seldom comes upon a new technique unaided: for one, add a `record` whose --set allows nothing else.
set -euo pipefail
folder=$1
models=$2
store=$folder/random-sizes.db
models_store=$folder/models.db
prior=$folder/shipped.prior

# Each file's share of a round, in seconds. Larger problems take longer to try.
declare -A shares=(
  [int4]=16 [fp8]=13 [others]=13 [moe]=15 [blocks]=9 [decode]=6 [overlaps]=6
  [few_tokens]=4 [odd_blocks]=4 [streams]=5 [last_waves]=4 [middle_loads]=3 [folded]=3
)

# Tunes a file's problems for some seconds. Only trials are wanted, so it is interrupted long before its finals.
record() {
  local seconds=$1 db=$2 shapes=$3
  shift 3
  timeout --signal=INT "$seconds" tuna tune --db "$db" --shapes "$shapes" --time 1h "$@" >/dev/null || [[ $? == 124 ]]
}

# Tunes every file of random sizes for a percentage of its share.
round() {
  local percent=$1
  shift
  for file in "${!shares[@]}"; do
    record $(((shares[$file] * percent + 99) / 100)) "$store" "tools/prior/$file.yaml" "$@"
  done
  record $((14 * percent / 100)) "$store" tools/prior/mma.yaml --set variant=mma "$@" # which is all that older cards have
}

# A prior of winners alone has each problem try them at random, which shows what to avoid.
tuna merge --db "$folder/winners.db" param_map.json
tuna learn --db "$folder/winners.db" -o "$folder/winners.prior"
round 60 --prior "$folder/winners.prior"
round 100

# Learning needs no card, so the map's own problems are tuned meanwhile. Shards keep their data within the card's memory.
tuna learn --db "$store" -o "$prior" &
learning=$!
for shard in 0 1 2 3; do
  record 12 "$models_store" "$models" --shard $shard/4
done
wait $learning

# Trying its own guesses shows the new prior where it is wrong.
round 65 --prior "$prior"

# Older cards' configs for large batches need a longer search.
record 20 "$store" llama70b.yaml --set format=int4 --set group=128 --set act=bf16 --set variant=mma

record 6 "$store" mlp.yaml --set m=256,2048,8192

tuna merge --db "$store" "$models_store" param_map.json
tuna learn --db "$store" -o "$prior"
