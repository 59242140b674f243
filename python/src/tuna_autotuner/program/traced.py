"""Gives winners to the kernels that torch.compile traces. It launches those itself, and obeys only an autotuner's configs."""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Any

from .identity import Keys, Keywords

_tracing = threading.local()


def install() -> None:
    from torch._higher_order_ops.triton_kernel_wrap import TritonHOPifier

    TritonHOPifier.call_triton_kernel = _with_winner(TritonHOPifier.call_triton_kernel)


def _with_winner(trace: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(trace)
    def trace_with_winner(tracer: Any, variable: Any, args: Any, kwargs: Keywords, *rest: Any, **more: Any) -> Any:
        if getattr(_tracing, "is_active", False):  # PyTorch rewrites the kernel, and calls this again
            return trace(tracer, variable, args, kwargs, *rest, **more)
        with contextlib.suppress(Exception):  # such as for a size that is symbolic, and so may be any problem's
            variable, kwargs = _replaced(tracer, variable, args, kwargs)
        _tracing.is_active = True
        try:
            return trace(tracer, variable, args, kwargs, *rest, **more)
        finally:
            _tracing.is_active = False

    return trace_with_winner


def _replaced(tracer: Any, variable: Any, args: Any, kwargs: Keywords) -> tuple[Any, Keywords]:
    import triton

    grid = variable.grid if tracer.is_callable(variable.grid) else _example(variable.grid)
    keywords = {name: _example(value) for name, value in kwargs.items()} | {"grid": grid, "warmup": False}
    config, kernel = _winner(variable.kernel, tuple(map(_example, args)), keywords)
    if config is None or not _survives_compiling(config):
        return variable, kwargs
    pinned = triton.autotune([config], key=[])(kernel)
    if hasattr(tracer, "recreate_variable"):
        replacement = tracer.recreate_variable(variable, kernel=pinned, kernel_idx=None, grid=variable.grid)
    else:
        replacement = type(variable)(pinned, None, variable.grid)
    return replacement, {name: value for name, value in kwargs.items() if name not in config.all_kwargs()}


def _survives_compiling(config: Any) -> bool:
    """PyTorch refuses hooks. Its older releases drop maxnreg, and what is left has not been verified."""
    from torch._inductor.runtime.triton_heuristics import config_to_dict

    return not config.pre_hook and config.maxnreg == config_to_dict(config).get("maxnreg")


def _winner(kernel: Any, args: tuple[Any, ...], kwargs: Keywords) -> tuple[Any, Any]:
    """Returns the config or None, and the kernel less its autotuner."""
    import triton

    from .apply import autotuned_winner, fixed_winner, with_winners

    if isinstance(kernel, triton.runtime.Autotuner):
        autotuned = with_winners(kernel)
        key = autotuned and autotuned.keys.by_count[len(args)](args, kwargs)
        return (autotuned_winner(autotuned, key, args, kwargs) if autotuned and key else None), kernel.fn
    keys = Keys(kernel.fn)
    options = fixed_winner(kernel, keys, keys.by_count[len(args)](args, kwargs), kwargs)
    own = {name: kwargs[name] for name in ("num_warps", "num_stages") if name in kwargs}
    is_an_argument = own.keys() & set(kernel.arg_names)
    return (triton.Config({}, **own | options) if options and not is_an_argument else None), kernel


def _example(value: Any) -> Any:
    """Dynamo wraps each argument. A tensor's example has its type and its sizes."""
    if not hasattr(value, "as_python_constant"):
        return value
    return value.as_python_constant() if value.is_python_constant() else value.as_proxy().node.meta["example_value"]
