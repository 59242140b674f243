#!/usr/bin/env bash
# Learns the shipped prior on an sm_90 card with 16 cores, in about twelve minutes. Run it from the checkout's root.
# Its arguments are the folder that gets the store and the prior, and the store that tools/map/tune.sh has filled.
set -euo pipefail
store=$1/prior.db
prior=$1/shipped.prior
map_store=$2

# Tunes a file's problems for some seconds. Only trials are wanted, so it is interrupted long before its finals.
record() {
  local seconds=$1 file=$2
  shift 2
  timeout --signal=INT "$seconds" tuna tune --db "$store" --prior "$prior" --shapes "tools/prior/$file.yaml" --time 1h "$@" \
    >/dev/null || [[ $? == 124 ]]
}

# Tunes every file for about some seconds, and learns from all that is stored.
round() {
  local seconds=$1
  shift
  for file in int4 fp8 others moe; do
    record "$seconds" "$file" "$@"
  done
  record $((seconds / 2)) mma --set variant=mma "$@" # which is all that older cards have
  tuna learn --db "$store" -o "$prior"
}

# The shipped winners give a first list of configs. Half of the problems try it at random, the other half
# follow what those taught, and lastly all of them try what the others have found.
tuna merge --db "$store" param_map.json
tuna learn --db "$store" -o "$prior"
round 28 --shard 0/2
round 32 --shard 1/2
round 16

# A search seldom comes upon these techniques unaided, so their problems are also tuned with nothing else allowed.
record 22 blocks
record 8 blocks --set stream_k=true
record 8 folded
record 11 streams
record 9 streams --set stream_k=true
record 18 decode
record 5 few_tokens
record 8 few_tokens --set dispatch=by_slot
record 7 few_tokens --set dispatch=scanned
record 5 middle_loads
record 7 middle_loads --set tile_m=48,80
tuna learn --db "$store" -o "$prior"

# Only now does the prior know of them, and so suggest where to look further.
record 4 overlaps --set overlap=none
record 4 overlaps --set overlap=spread
record 3 overlaps --set overlap=packed
record 5 odd_blocks
record 5 odd_blocks --set transposed=true --set tile_m=64,192
record 4 odd_blocks --set transposed=true --set tile_n=64,192
record 5 last_waves
record 5 last_waves --set stream_k=true

# Older cards' configs for large batches need a longer search.
for model in llama8b llama70b; do
  tuna tune --db "$store" --prior "$prior" --shapes "$model.yaml" --time 75s \
    --set format=int4 --set group=128 --set act=bf16 --set variant=mma >/dev/null
done

# The map's trials are of real models, but only of configs that looked good. All of the above shows what to avoid.
tuna merge --db "$store" "$map_store"
tuna learn --db "$store" -o "$prior"
