"""Runs a tuna bundle from PyTorch: quantise or load weights, pack them, and multiply."""

from tuna_bundle import Bundle, BundleError, DriverError, NotInBundleError

from .checkpoints import from_awq, from_bitsandbytes, from_ggml, from_gptq, from_mxfp4, from_nvfp4
from .decoding import compile_decoding
from .kernel import Kernel
from .layers import Experts, Linear, SixteenBitWarning, UntunedWarning, swap_linears
from .ops import Weight, matmul, moe, pack
from .pretrained import from_pretrained
from .quantized import Quantized, stack
from .rounding import quantize

__all__ = [
    "Bundle",
    "BundleError",
    "DriverError",
    "Experts",
    "Kernel",
    "Linear",
    "NotInBundleError",
    "Quantized",
    "SixteenBitWarning",
    "UntunedWarning",
    "Weight",
    "compile_decoding",
    "from_awq",
    "from_bitsandbytes",
    "from_ggml",
    "from_gptq",
    "from_mxfp4",
    "from_nvfp4",
    "from_pretrained",
    "matmul",
    "moe",
    "pack",
    "quantize",
    "stack",
    "swap_linears",
]
