"""Tells transformers that a model has packed weights, which it must not save."""

from typing import Any, NoReturn

from transformers.quantizers import HfQuantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from ..runtime.ops import refuse_to_save


class _Packed(HfQuantizer):
    is_trainable = False
    is_compileable = True

    def is_serializable(self) -> NoReturn:
        refuse_to_save()  # transformers' own message would not say why, or what to do


def forbid_saving(model: Any) -> None:
    """save_pretrained then stops before it has written anything."""
    model.hf_quantizer = _Packed(QuantizationConfigMixin(quant_method="tuna"))
