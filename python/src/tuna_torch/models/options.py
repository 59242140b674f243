"""What a user asks of either loader, by keyword or by variable."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..checkpoint.activations import declared_activations
from ..checkpoint.settings import DECLARED_LARGE_BATCH, LARGE_BATCH
from ..runtime.packer import Rounding
from .conversion import Target


@dataclass(frozen=True)
class Options:
    """None is the default of each."""

    format: str | None = None
    group: int | None = None
    zeros: bool | None = None
    act_quant: str | None = None
    act_quant_from: int | None = None
    head: str | None = None

    def __post_init__(self) -> None:
        if self.act_quant not in (None, "none", "fp8", "int8"):
            raise ValueError(f"act_quant is {self.act_quant!r}, and must be 'none', 'fp8' or 'int8'")
        if self.head not in (None, "int8", "fp8"):
            raise ValueError(f"head is {self.head!r}, and must be 'int8' or 'fp8'")

    @classmethod
    def or_variables(
        cls,
        format: str | None = None,
        group: int | None = None,
        act_quant: str | None = None,
        head: str | None = None,
        **others: Any,
    ) -> "Options":
        """A keyword comes before its variable."""
        if group is None and (text := variable("TUNA_GROUP")):
            if not text.isdecimal():
                raise ValueError(f"TUNA_GROUP is {text!r}, and must be a whole number")
            group = int(text)
        format = format or variable("TUNA_FORMAT")
        act_quant = act_quant or variable("TUNA_ACT_QUANT")
        head = head or variable("TUNA_HEAD")
        return cls(
            format and format.lower(), group, act_quant=act_quant and act_quant.lower(), head=head and head.lower(), **others
        )

    @property
    def weights(self) -> dict[str, Any]:
        return {"format": self.format, "group": self.group, "zeros": self.zeros}

    @property
    def head_target(self) -> Target | None:
        """A head gets a scale for each word."""
        return Target({"format": self.head}, ("format",)) if self.head else None

    def rounding(self, settings: Mapping[str, Any]) -> Rounding:
        """`settings` are the checkpoint's."""
        start = LARGE_BATCH if self.act_quant else DECLARED_LARGE_BATCH
        if self.act_quant_from is not None:
            start = self.act_quant_from
        if self.act_quant is None:
            return Rounding(None, declared_activations(settings), start)
        return Rounding(None if self.act_quant == "none" else self.act_quant, {}, start)


def variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None
