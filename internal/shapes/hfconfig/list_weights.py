"""Reads a config.json on stdin, and prints the weights of the model's blocks as transformers builds them.

The model is built on PyTorch's meta device, so it takes no memory. Only classes that ship with
transformers are used: a checkpoint's own code is never loaded.
"""

import contextlib
import itertools
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

try:
    import gates
    import torch
    import transformers
    from transformers.conversion_mapping import get_model_conversion_mapping
    from transformers.core_model_loading import revert_weight_conversion
    from transformers.pytorch_utils import Conv1D
except ImportError as missing:
    sys.exit(f"{sys.executable} needs PyTorch and transformers 5 or later ({missing})")

# These make transformers import or download code, or are for tuna to read.
DROPPED_KEYS = re.compile(r"_.*|auto_map|custom_pipelines|\w*implementation|quantization_config|compression_config")
# A block is an item of a list of modules, as in model.layers.3.
IN_BLOCK = re.compile(r"(.*?\.\d+)\.(.+)")
ROUTER = re.compile(r"(^|\.)(gate|router)(\.|$)")
# Of an expert's two products, the one that leads back to the hidden size.
DOWN_PROJECTION = re.compile(r"(down_proj|output_linear|fc2|w2)$")
TOP_K_KEYS = ("num_experts_per_tok", "top_k_experts", "moe_topk")
# Anything narrower is a gate or a scale for each head, and no work for tensor cores.
NARROWEST = 32


def read_object(entries: dict[str, Any]) -> Any:
    """Makes one JSON object into what transformers' config classes take."""
    if list(entries) == ["__float__"]:  # how it saves infinity
        return float(entries["__float__"])
    return {key: value for key, value in entries.items() if not DROPPED_KEYS.fullmatch(key)}


def model_class(settings: dict[str, Any]) -> Any:
    """Returns the class that a config names, or else the usual one for its model_type, or None."""
    for name in settings.get("architectures") or []:
        named = getattr(transformers, str(name), None)
        if isinstance(named, type) and issubclass(named, transformers.PreTrainedModel):
            return named
    if settings.get("model_type") not in transformers.CONFIG_MAPPING:
        return None
    config_class = transformers.CONFIG_MAPPING[settings["model_type"]]
    for mapping in (
        transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
        transformers.MODEL_FOR_CAUSAL_LM_MAPPING,
        transformers.MODEL_MAPPING,
    ):
        if config_class in mapping:
            return mapping[config_class]
    return None


def build(settings: dict[str, Any]) -> Any:
    found = model_class(settings)
    if found is None and isinstance(settings.get("text_config"), dict):
        return build(settings["text_config"])
    if found is None:
        raise LookupError(f"transformers {transformers.__version__} does not have it, and a checkpoint's own code is never run")
    with torch.device("meta"):
        return found(found.config_class.from_dict(settings)).eval()


class Lister:
    """Describes the weights of one model."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.config = model.config.get_text_config()
        self.left_out: set[str] = set()
        # With this set, revert_weight_conversion need not look the mapping up for every weight.
        model._weight_conversions = get_model_conversion_mapping(model, add_legacy=False)

    def listing(self) -> dict[str, Any]:
        weights = list(self.weights())
        return {
            "model_type": self.model.config.model_type,
            "heads": whole_number(self.config, "num_attention_heads"),
            "weights": weights,
            "left_out": sorted(self.left_out),
        }

    def weights(self) -> Iterator[dict[str, Any]]:
        # A multimodal model's decoder is its language model.
        text_model = self.model if self.model.config.is_encoder_decoder else self.model.get_decoder()
        in_text_model = {id(parameter) for parameter in text_model.parameters()}
        for name, parameter in self.model.named_parameters():
            in_block = IN_BLOCK.fullmatch(name.removesuffix(".weight"))
            if not in_block or id(parameter) not in in_text_model or name.endswith("bias"):
                continue
            if parameter.ndim < 2 or min(parameter.shape[-2:]) < NARROWEST:
                continue
            block, path = in_block.groups()
            sizes = self.sizes(name, parameter.shape, block)
            if sizes:
                yield {"block": block, "path": path, "stored": self.stored_names(name, parameter), **sizes}
            elif not ROUTER.search(path):
                self.left_out.add(path)

    def sizes(self, name: str, shape: Any, block: str) -> dict[str, Any] | None:
        """Returns None for a router, and for a parameter that no known kind of product uses."""
        owner_name = name.rpartition(".")[0]
        owner = self.model.get_submodule(owner_name)
        if len(shape) == 3 and "expert" in (name + type(owner).__name__).lower():
            return self.expert_sizes(name, shape, owner, block)
        if len(shape) != 2 or not isinstance(owner, (torch.nn.Linear, Conv1D)):
            return None
        if ROUTER.search(owner_name) and self.top_k(block):
            return None
        n, k = reversed(shape) if isinstance(owner, Conv1D) else shape
        parent = self.model.get_submodule(owner_name.rpartition(".")[0])
        feeds_gate = owner_name.rpartition(".")[2] in gates.inputs_of_mlp(parent)
        return {
            "n": n,
            "k": k,
            "head_size": whole_number(parent, "head_dim"),
            "plan": self.parallel_style(owner_name),
            "bias": owner.bias is not None,
            "gate": self.gate(gates.gate_of_mlp, parent) if feeds_gate else "",
        }

    def gate(self, identify: Any, module: Any) -> str:
        """Returns the kernels' name for a module's gate, or "" if they lack it."""
        found = identify(module)
        return found.name if found else ""

    def expert_sizes(self, name: str, shape: Any, owner: Any, block: str) -> dict[str, Any]:
        experts, n, k = shape
        is_down = bool(DOWN_PROJECTION.search(name.removesuffix(".weight")))
        # Most stacks are [experts, n, k]. Where the class does not say, the hidden size shows which way round it is.
        transposed = getattr(owner, "is_transposed", None)
        if transposed is None:
            hidden = whole_number(self.config, "hidden_size")
            if hidden not in (n, k):
                raise LookupError(f"tuna cannot tell which way round the experts of {name} are")
            transposed = (n if is_down else k) != hidden
        if transposed:
            n, k = k, n
        top_k = experts if "shared" in name else self.top_k(block)  # every token goes to all the shared ones
        if not top_k:
            raise LookupError(f"tuna cannot tell how many of the experts of {name} a token picks")
        gate = "" if is_down else self.gate(gates.gate_of_experts, owner)
        bias = getattr(owner, "has_bias", False)
        return {"n": n, "k": k, "experts": experts, "top_k": top_k, "down": is_down, "bias": bias, "gate": gate}

    def top_k(self, block: str) -> int:
        """Returns how many experts a block picks for each token, or 0 if it does not say."""
        # The config's own top_k is for sampling tokens.
        in_config = (whole_number(self.config, key) for key in TOP_K_KEYS)
        in_block = (whole_number(module, "top_k") for module in self.model.get_submodule(block).modules())
        return next(filter(None, itertools.chain(in_config, in_block)), 0)

    def parallel_style(self, module_name: str) -> str:
        """Returns how transformers' own plan for tensor parallelism splits a module."""
        general = re.sub(r"\.\d+\.", ".*.", module_name)
        plan = getattr(self.config, "base_model_tp_plan", None) or {}
        return next((str(style) for pattern, style in plan.items() if general.endswith(pattern)), "")

    def stored_names(self, name: str, parameter: Any) -> list[str]:
        """Returns the modules that hold a weight in a checkpoint. Of experts, only the first one's are named."""
        stored = revert_weight_conversion(self.model, {name: parameter.data})
        return [key.removesuffix(".weight") for key in stored if not re.search(r"experts\.[1-9]", key)]


def whole_number(owner: Any, name: str) -> int:
    value = getattr(owner, name, None)
    return value if isinstance(value, int) else 0


def describe(config: bytes) -> dict[str, Any]:
    settings = json.loads(config, object_hook=read_object)
    # Standard output is for the answer alone.
    with contextlib.redirect_stdout(sys.stderr):
        return Lister(build(settings)).listing()


if __name__ == "__main__":
    try:
        print(json.dumps(describe(sys.stdin.buffer.read())))
    except Exception as error:  # a model's constructor may raise anything
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
