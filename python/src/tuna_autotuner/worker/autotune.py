"""Keeps @triton.autotune from timing configs inside a call, where launches may be skipped or captured."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .faults import Fault


def refuse_if_tuned_twice(autotuner: Any, parameters: set[str], passed: dict[str, Any]) -> None:
    """Raises if the decorator sets what the manifest tunes: every config would then run the same code, or none would run."""
    for config in autotuner.configs:
        # Every Config sets num_warps and the like, which the manifest may well mean for another kernel.
        twice = parameters & (config.kwargs.keys() | (config.all_kwargs().keys() & passed.keys()))
        if twice:
            raise Fault(
                "input",
                f"{autotuner.base_fn.__name__} still has @triton.autotune, which sets {', '.join(sorted(twice))} as the manifest "
                "does: remove the decorator and pass **config to the kernel, or rename the parameter if it is another kernel's",
            )


@contextmanager
def first_config_only(autotuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[None]:
    """Leaves the decorator one config that suits the arguments, which Triton then launches without timing it."""
    configs = autotuner.configs
    if len(configs) > 1:
        autotuner.nargs = dict(zip(autotuner.arg_names, args, strict=False))  # pruning reads them
        autotuner.configs = list(autotuner.prune_configs(kwargs))[:1]
    try:
        yield
    finally:
        autotuner.configs = configs
