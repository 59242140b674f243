# The Triton MoE kernel of the installed SGLang.
version: 1
extends: ../engine-moe/base.yaml
name: sglang-moe
python: sglang_moe.py
include: [../engine-moe]

parameters:
  # USE_TMA of the up projection's file: that product loads its weights with the tensor memory accelerator.
  USE_TMA: {values: [false, true], default: false, when: 'format in ["dense", "fp8_block"] and arch >= 90 and k % 16 == 0', formerly: false}
  # USE_TMA of the down projection's file: that product loads both operands with the tensor memory accelerator.
  down_USE_TMA: {values: [false, true], default: false, when: format == "fp8_block" and arch >= 90 and n % scale_k == 0}
