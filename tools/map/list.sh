#!/usr/bin/env bash
# Prints the shapes file of the models that the shipped map covers. It needs jq and the Hugging Face Hub, but no GPU.
set -euo pipefail

models=(
  meta-llama/Meta-Llama-3.1-8B
  nvidia/Llama-3.1-70B-Instruct-FP8
  Qwen/Qwen3-30B-A3B
  Qwen/Qwen3-30B-A3B-FP8
  Qwen/Qwen3-32B-FP8-Static-PerTensor
  Qwen/Qwen3.5-27B
  Qwen/Qwen3.5-35B-A3B
  nvidia/Qwen3.6-27B-NVFP4
  nvidia/Qwen3-235B-A22B-NVFP4
  mistralai/Mixtral-8x7B-v0.1
  openai/gpt-oss-20b
  google/gemma-4-26B-A4B
  meta-llama/Llama-4-Scout-17B-16E-Instruct
  nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-NVFP4
  MiniMaxAI/MiniMax-M2.5
  deepseek-ai/DeepSeek-V3
  zai-org/GLM-5-FP8
  moonshotai/Kimi-K2.5
)
formats=(int4 fp8 int8)

# Prints a model's problems as JSON, each named after the model and its layer.
problems() {
  local model=$1 ranks=$2
  shift 2
  tuna shapes "$model" --for vllm --tp "$ranks" --json "$@" |
    jq --arg model "${model#*/}-tp$ranks" '.results[] | {name: "\($model).\(.name)", kernel} + .problem'
}

# A winner at 16 serves batches of 1 to 32. Experts that 8 ranks cannot cut are shared out whole, and a model that
# cannot be split either way is left out.
decoding() {
  for model in "${models[@]}"; do
    problems "$model" 1 --batch 16 "$@"
    problems "$model" 8 --batch 16 "$@" 2>/dev/null || problems "$model" 8 --batch 16 --ep "$@" || true
  done
}

# Other batch sizes are tuned for a few models, whose winners also serve the layers nearest to theirs.
other_batches() {
  problems meta-llama/Meta-Llama-3.1-8B 1 --batch 64,256,2048 "$@"
  problems Qwen/Qwen3-30B-A3B 1 --batch 1,64,256,2048 "$@"
  problems Qwen/Qwen3-30B-A3B-FP8 1 --batch 1,64,256,2048 "$@"
}

# A problem that several models share keeps the name of the first.
for format in "${formats[@]}"; do
  decoding --format "$format"
  other_batches --format "$format"
done | jq --slurp '{name: "models", shapes: unique_by(del(.name))}'
