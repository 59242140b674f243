"""The keywords of transformers' from_pretrained, sorted by who acts on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from tuna_autotuner import hub

_DTYPES = {"float16": torch.float16, "half": torch.float16, "bfloat16": torch.bfloat16}
# Whatever these say, tuna reads safetensors a layer at a time, and runs none of a checkpoint's code.
_WITHOUT_EFFECT = ("trust_remote_code", "use_safetensors", "low_cpu_mem_usage", "weights_only")
_REFUSED = {
    "quantization_config": "give format= to round a model",
    "state_dict": "save the model to a folder",
    "variant": "name its weights model.safetensors",
    **dict.fromkeys(("tp_plan", "tp_size", "distributed_config"), "serve several ranks with vLLM"),
    "output_loading_info": "a missing or unexpected tensor is an error",
}


@dataclass(frozen=True)
class Keywords:
    dtype: torch.dtype | None = None
    """None is the config's."""
    device_map: Any = None
    config: Any = None
    for_the_hub: Mapping[str, Any] = field(default_factory=dict)
    for_the_model: Mapping[str, Any] = field(default_factory=dict)
    """Settings of its config, and what else transformers takes."""

    @classmethod
    def sort(cls, keywords: Mapping[str, Any]) -> "Keywords":
        rest = {name: value for name, value in keywords.items() if name not in _WITHOUT_EFFECT}
        for name, remedy in _REFUSED.items():
            if rest.pop(name, None):
                raise TypeError(f"tuna's from_pretrained does not take {name}=: {remedy}")
        old_dtype = rest.pop("torch_dtype", None)
        dtype = _dtype(rest.pop("dtype", None) or old_dtype)
        for_the_hub = {name: rest.pop(name) for name in hub.OPTIONS if name in rest}
        return cls(dtype, rest.pop("device_map", None), rest.pop("config", None), for_the_hub, rest)

    def device(self, asked: torch.device | str | None) -> torch.device:
        """`asked` is tuna's own keyword. A packed model lies on one device."""
        if asked is not None or self.device_map in (None, "auto", "sequential", "balanced"):
            return torch.device("cuda" if asked is None else asked)
        places = self.device_map.values() if isinstance(self.device_map, Mapping) else [self.device_map]
        devices = {torch.device("cuda", place) if isinstance(place, int) else torch.device(place) for place in places}
        if len(devices) != 1:
            raise ValueError(f"device_map names {len(devices)} devices, and tuna puts a model on one; vLLM serves it on several")
        return devices.pop()

    def describe(self) -> str:
        """Says all that may change the model's layers."""
        return repr([self.dtype, self.config, sorted(self.for_the_model.items())])


def _dtype(asked: Any) -> torch.dtype | None:
    if asked is None or asked == "auto":
        return None
    dtype = _DTYPES.get(str(asked).removeprefix("torch."))
    if dtype is None:
        raise TypeError(f'dtype is {asked!r}, and must be torch.float16, torch.bfloat16 or "auto"')
    return dtype
