"""What is searched for a kernel with no autotuner: the options that change how it is compiled, and not what it computes."""

from typing import Any

from .autotuned import Spelt
from .identity import Keywords, has_a_loop

_TRITONS_OWN = {"num_warps": 4, "num_stages": 3, "maxnreg": 0}  # 0 stands for no limit
_WARPS = (1, 2, 4, 8, 16, 32)
_STAGES = (1, 2, 3, 4)
# Each lets one more block of four or eight warps onto an SM.
_REGISTERS = (0, 64, 128, 168)


def own_config(kernel: Any, kwargs: Keywords) -> Spelt:
    """An option that is also one of the kernel's arguments may decide what it computes, and so is left alone."""
    names = [name for name in _TRITONS_OWN if name not in kernel.arg_names and (name != "num_stages" or has_a_loop(kernel.fn))]
    return {name: _TRITONS_OWN[name] if kwargs.get(name) is None else int(kwargs[name]) for name in names}


def values_round(own: Spelt) -> dict[str, list[int]]:
    warps = own.get("num_warps", 0)
    # One warp for a tile that was meant for four spills, and takes many seconds to compile.
    near = [count for count in _WARPS if warps <= 4 * count <= 16 * warps and (count > 1 or warps <= 2)]
    searched = {"num_warps": near, "num_stages": _STAGES, "maxnreg": _REGISTERS}
    return {name: sorted({*searched[name], value}) for name, value in own.items()}


def options_of(config: Spelt) -> Keywords:
    return {name: (value or None) if name == "maxnreg" else value for name, value in config.items()}
