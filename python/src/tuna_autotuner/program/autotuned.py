"""What tuna needs of a kernel under @triton.autotune: its author's configs, and a launch with any one of them."""

import contextlib
import copy
import itertools
import math
import re
from typing import Any

from triton.errors import TritonError
from triton.runtime.autotuner import Heuristics

from ..worker.shipping import is_kernel
from .identity import Arguments, Keys, Keywords, text_of

Spelt = dict[str, Any]
"""A config as a manifest has it: numbers, booleans and words, for the names in which the author's configs differ."""

_MOST_PRODUCTS = 4096
_UNSET = "unset"


class Autotuned:
    def __init__(self, autotuner: Any) -> None:
        self.autotuner = autotuner
        self.heuristics = []
        self.kernel = autotuner.fn
        while isinstance(self.kernel, Heuristics):
            self.heuristics.append(self.kernel.values)
            self.kernel = self.kernel.fn
        # Triton prunes the configs, and resets arguments, once for each of its own keys.
        needs_exact_key = autotuner.early_config_prune or autotuner.reset_to_zero or autotuner.user_defined_pre_hook
        self.keys = Keys(autotuner.base_fn, autotuner.keys if needs_exact_key else ())
        self._seen: set[Any] = set()

    @property
    def is_understood(self) -> bool:
        """Another library's wrapper may lie between the autotuner and the kernel."""
        return is_kernel(self.kernel)

    def named(self, args: Arguments) -> Keywords:
        return dict(zip(self.autotuner.arg_names, args, strict=False))

    def tritons_key(self, args: Arguments, kwargs: Keywords) -> tuple[Any, ...]:
        """Triton times the configs at the first launch with each key, and keeps its pick for all later ones."""
        given = {name: value for name, value in (self.named(args) | kwargs).items() if name in self.autotuner.arg_names}
        types = (str(value.dtype) for value in given.values() if hasattr(value, "dtype"))
        return (*(given[name] for name in self.autotuner.keys if name in given), *types)

    def listed(self, args: Arguments, kwargs: Keywords) -> list[Any]:
        """Returns the author's configs for a launch. If they leave no choice, it returns none."""
        configs = self.pruned(self.autotuner.configs, args, kwargs)
        return configs if varying(configs) else []

    def pruned(self, configs: list[Any], args: Arguments, kwargs: Keywords) -> list[Any]:
        prune = self.autotuner.early_config_prune
        return list(prune(configs, self.named(args), **kwargs) if prune else configs)

    def widened(self, listed: list[Any], args: Arguments, kwargs: Keywords) -> list[Any]:
        """Returns the products of the author's values that the author left out, and whose pruning lets them through."""
        values = varying(listed)
        shares_a_hook = len({config.pre_hook for config in listed}) == 1
        if not shares_a_hook or math.prod(map(len, values.values())) > _MOST_PRODUCTS:
            return []
        products = (dict(zip(values, product, strict=True)) for product in itertools.product(*values.values()))
        known = {str(spelt(config, values)) for config in listed}
        new = [config_of(product, listed) for product in products if str(product) not in known]
        return self.allowed(new, listed, args, kwargs)

    def allowed(self, new: list[Any], listed: list[Any], args: Arguments, kwargs: Keywords) -> list[Any]:
        with contextlib.suppress(Exception):  # the author's rule was not written for these
            kept = {id(config) for config in self.pruned([*listed, *new], args, kwargs)}
            return [config for config in new if id(config) in kept]
        return []

    def reset_if_new(self, config: Any, args: Arguments, kwargs: Keywords) -> None:
        """Does to the arguments what Triton does after timing them, such as `reset_to_zero`."""
        key = self.tritons_key(args, kwargs)
        if key not in self._seen and key not in self.autotuner.cache:
            self.autotuner.pre_hook(self.named(args) | kwargs | config.all_kwargs(), reset_only=True)
        self._seen.add(key)

    def has_launched(self, key: tuple[Any, ...]) -> bool:
        return key in self._seen

    def launch(self, config: Any, options: Keywords, args: Arguments, kwargs: Keywords) -> Any:
        """`options` are the config's `all_kwargs`."""
        self.autotuner.best_config = config  # which some launchers read
        if config.pre_hook is not None:
            config.pre_hook(self.named(args) | kwargs | options)
        return self.autotuner.fn.run(*args, **kwargs, **options)

    def first_that_fits(self, listed: list[Any], args: Arguments, kwargs: Keywords) -> Any:
        """Triton's autotuner passes over a config that does not compile, or that needs more than the card has."""
        for config in listed:
            with contextlib.suppress(TritonError):
                compiled = self.launch(config, config.all_kwargs(), args, kwargs | {"warmup": True})
                if compiled is not None:  # as it is in Triton's interpreter
                    compiled._init_handles()
                return config
        return listed[0]

    def added_by(self, config: Any, args: Arguments, kwargs: Keywords) -> Keywords:
        """Returns the keywords that the kernel gets from a config, and from the heuristics that follow it."""
        added: Keywords = config.all_kwargs()
        for heuristics in self.heuristics:
            for name, heuristic in heuristics.items():
                added[name] = heuristic(self.named(args) | kwargs | added)
        return added


def varying(configs: list[Any]) -> dict[str, list[Any]]:
    """Returns the values of each name in which configs differ."""
    names = sorted({name for config in configs for name in config.all_kwargs()})
    spellings = [spelt(config, names) for config in configs]
    values = {name: list(dict.fromkeys(config[name] for config in spellings)) for name in names}
    return {name: sorted(found, key=lambda v: (isinstance(v, str), v)) for name, found in values.items() if len(found) > 1}


def spelt(config: Any, names: Any) -> Spelt:
    given = config.all_kwargs()
    return {name: _word(given[name]) if name in given else _UNSET for name in names}


def _word(value: Any) -> Any:
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    word = re.sub(r"[^0-9A-Za-z]+", "_", text_of(value))
    return word if word[:1].isalpha() and word.lower() not in ("true", "false", "null") else "_" + word


def config_of(wanted: Spelt, listed: list[Any]) -> Any:
    """Returns the author's own config if there is one, and else puts one together from theirs."""
    if own := next((config for config in listed if spelt(config, wanted) == wanted), None):
        return own
    made = copy.copy(listed[0])
    made.kwargs = dict(made.kwargs)
    for name, value in wanted.items():
        lender = next(config for config in listed if spelt(config, [name])[name] == value)
        made.kwargs.pop(name, None)
        if name in lender.kwargs:
            made.kwargs[name] = lender.kwargs[name]
        elif hasattr(lender, name):
            setattr(made, name, getattr(lender, name))
    return made


def is_capturing() -> bool:
    import torch

    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
