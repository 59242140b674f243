# The Triton MoE kernel of the installed vLLM.
version: 1
extends: ../engine-moe/base.yaml
name: vllm-moe
python: vllm_moe.py
include: [../engine-moe]

requires:
  vLLM has no int8_block: format != "int8_block"
