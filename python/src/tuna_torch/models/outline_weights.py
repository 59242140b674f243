"""Lists the weights of a model's blocks from its config alone, for `tuna shapes` where it has no tensors."""

import re
from collections.abc import Iterator
from typing import Any

import torch
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import revert_weight_conversion
from transformers.pytorch_utils import Conv1D

from ..runtime import gates
from .outline import UnknownArchitectureError, build_outline, choices_of, read_config, whole_number
from .targets import block_and_path, for_every_block, of_language_model

# Of an expert's two products, the one that leads back to the hidden size.
DOWN_PROJECTION = re.compile(r"(down_proj|output_linear|fc2|w2)$")


def describe(config: str) -> dict[str, Any]:
    settings = read_config(config)
    try:
        model = build_outline(settings)
    except UnknownArchitectureError:
        if not isinstance(settings.get("text_config"), dict):
            raise
        model = build_outline(settings["text_config"])
    return Lister(model).listing()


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
        wanted = of_language_model(self.model)
        for name, parameter in self.model.named_parameters():
            if name not in wanted:
                continue
            block, path = block_and_path(name.removesuffix(".weight"))
            sizes = self.sizes(name, parameter.shape, block)
            if sizes:
                yield {"block": block, "path": path, "stored": self.stored_names(name, parameter), **sizes}
            else:
                self.left_out.add(path)

    def sizes(self, name: str, shape: Any, block: str) -> dict[str, Any] | None:
        """Returns None for a parameter that no known kind of product uses."""
        owner_name = name.rpartition(".")[0]
        owner = self.model.get_submodule(owner_name)
        if len(shape) == 3 and "expert" in (name + type(owner).__name__).lower():
            return self.expert_sizes(name, shape, owner, block)
        if len(shape) != 2 or not isinstance(owner, (torch.nn.Linear, Conv1D)):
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
        top_k = experts if "shared" in name else choices_of(self.model, block)  # every token goes to all the shared ones
        if not top_k:
            raise LookupError(f"tuna cannot tell how many of the experts of {name} a token picks")
        gate = "" if is_down else self.gate(gates.gate_of_experts, owner)
        bias = getattr(owner, "has_bias", False)
        return {"n": n, "k": k, "experts": experts, "top_k": top_k, "down": is_down, "bias": bias, "gate": gate}

    def parallel_style(self, module_name: str) -> str:
        """Returns how transformers' own plan for tensor parallelism splits a module."""
        general = for_every_block(module_name)
        plan = getattr(self.config, "base_model_tp_plan", None) or {}
        return next((str(style) for pattern, style in plan.items() if general.endswith(pattern)), "")

    def stored_names(self, name: str, parameter: Any) -> list[str]:
        """Returns the modules that hold a weight in a checkpoint. Of experts, only the first one's are named."""
        stored = revert_weight_conversion(self.model, {name: parameter.data})
        return [key.removesuffix(".weight") for key in stored if not re.search(r"experts\.[1-9]", key)]
