#!/usr/bin/env bash
# Tunes the shipped map's entries for the card that is present, from nothing. Run it from the checkout's root:
#
#   tools/map/list.sh > models.json
#   tools/map/tune.sh map.db models.json
#   tuna merge --db all.db param_map.json
#   tuna forget --db all.db --gpu h100    # which keeps the other cards' entries
#   tuna merge --db all.db map.db
#   tuna export --db all.db --force
#
# With no file of models, it tunes only the first part, which is what the H200 has.
# An H100 with 16 cores takes about ten minutes, and longer with an empty cache. Running it again resumes.
set -euo pipefail
store=$1
models=${2:-}

# Overlap gains only behind another of tuna's calls, and the map cannot know what a server launches before.
tune() {
  local trials=$1 shapes=$2
  shift 2
  tuna tune --db "$store" --shapes "$shapes" --trials "$trials" --set overlap=none "$@"
}

tune 12 tools/map/formats.yaml
tune 12 qwen3-30b-a3b.yaml --set m=16,2048
tune 12 mixtral8x7b.yaml
tune 12 mistral7b.yaml
tune 12 llama70b.yaml
[[ -n $models ]] || exit 0

tune 12 "$models"
tune 12 mixtral8x7b-moe.yaml --set m=16,256,2048
tune 12 mixtral8x7b-moe.yaml --set m=16,256,2048 --set format=int4 --set group=128
tune 12 qwen3-30b-a3b.yaml --set format=int4,fp8
tune 12 qwen3-30b-a3b.yaml --set act=fp16 --set gate=none --set m=16,256,2048
tune 12 mistral7b.yaml --set format=fp8 --set act=bf16
tune 12 llama70b.yaml --set format=int4 --set group=128
tune 12 llama70b.yaml --set format=mxfp4,nvfp4 --set m=1,16
tune 16 mixtral8x7b.yaml --set m=1,16
tune 16 mistral7b.yaml
tune 24 llama70b.yaml --set format=fp4,nf4 --set m=1,16,32,64,128,256,512,2048,3000
tune 24 tools/map/benchmarks.yaml
tuna tune --db "$store" --shapes mlp.yaml --trials 16 --set m=256,2048,8192
