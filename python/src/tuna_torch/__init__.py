"""Runs a tuna bundle from PyTorch: quantise or load weights, pack them, and multiply."""

from tuna_bundle import Bundle, BundleError, DriverError, NotInBundleError

from .checkpoint.layouts import from_awq, from_bitsandbytes, from_ggml, from_gptq, from_mxfp4, from_nvfp4
from .models.decoding import compile_decoding
from .models.pretrained import from_pretrained, problems
from .models.swapping import swap_linears
from .runtime.experts import Experts
from .runtime.kernel import Kernel
from .runtime.layers import Linear, SixteenBitWarning, UntunedWarning
from .runtime.ops import Weight, matmul, moe, pack
from .weights.quantized import Quantized, stack
from .weights.rounding import quantize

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
    "problems",
    "quantize",
    "stack",
    "swap_linears",
]
