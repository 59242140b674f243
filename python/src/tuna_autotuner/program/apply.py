"""Gives each launch its winner. One that has none, or whose winner cannot run, goes the way that it would without tuna."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from triton.runtime.autotuner import Autotuner

from ..worker.faults import summarise
from ..worker.shipping import kernel_classes
from . import fixed
from .autotuned import Autotuned, config_of, is_capturing
from .identity import Arguments, ByCount, Key, Keys, Keywords
from .winners import kernel_names, say_once, winner_of

_MOST_KEYS = 1 << 14  # of one kernel, whose constexprs may never repeat


def install() -> None:
    for kind in kernel_classes():
        kind.__init__ = _with_winners(kind.__init__)
        kind.__getitem__ = _directly(kind.__getitem__)
    Autotuner.run = _before_autotuning(Autotuner.run)


def _with_winners(define: Callable[..., None]) -> Callable[..., None]:
    """Only kernels that have a winner get a `run` of their own, so the others make no key."""

    @functools.wraps(define)
    def define_with_winners(kernel: Any, /, *args: Any, **kwargs: Any) -> None:
        define(kernel, *args, **kwargs)
        if kernel.fn.__name__ in kernel_names(is_autotuned=False):
            launch = kernel._tuna = _launcher(kernel)
            kernel.run = lambda *args, **kwargs: launch(args, kwargs)

    return define_with_winners


def _directly(with_grid: Callable[..., Any]) -> Callable[..., Any]:
    """Has `kernel[grid]` pass `run` by. Each call that hands on a kernel's keywords takes up to 2 µs."""

    @functools.wraps(with_grid)
    def launch_with_grid(kernel: Any, grid: Any) -> Any:
        launch = getattr(kernel, "_tuna", None)
        if launch is None:
            return with_grid(kernel, grid)

        def call(*args: Any, **kwargs: Any) -> Any:
            kwargs["grid"] = grid
            kwargs["warmup"] = False
            return launch(args, kwargs)

        return call

    return launch_with_grid


def fixed_winner(kernel: Any, keys: Keys, key: Key, kwargs: Keywords) -> Keywords:
    """Returns the options that the winner changes."""
    winner = winner_of(keys.identify(key), kernel.fn)
    return fixed.options_of(winner) if winner and winner != fixed.own_config(kernel, kwargs) else {}


def _launcher(kernel: Any) -> Callable[[Arguments, Keywords], Any]:
    keys = Keys(kernel.fn)
    makers = keys.by_count
    kind = type(kernel)
    in_order = ByCount(functools.partial(_write_ordering, kernel))
    known: dict[Key, Keywords] = {}

    def launch(args: Arguments, kwargs: Keywords) -> Any:
        try:
            key = makers[len(args)](args, kwargs)
            options = known.get(key)
            if options is None:
                options = _remember(known, key, fixed_winner(kernel, keys, key, kwargs))
        except Exception:  # it has arguments that no key can hold, and so was never tuned
            options = None
        if options:
            try:
                rest = kwargs | options
                if kernel.pre_run_hooks:  # which may look for an argument among the keywords
                    return kind.run(kernel, *args, **rest)
                return kind.run(kernel, *in_order[len(args)](args, rest), **rest)
            except Exception as error:  # Triton raises before it launches
                known[key] = {}
                _say_why_not(kernel, error)
        return kind.run(kernel, *args, **kwargs)

    return launch


def _write_ordering(kernel: Any, count: int) -> Callable[[Arguments, Keywords], Arguments]:
    """Returns a function that moves a kernel's arguments out of the keywords. Triton then binds 80 of them 5 µs sooner."""
    later = list(inspect.signature(kernel.fn).parameters.values())[count:]
    defaults = {parameter.name: parameter.default for parameter in later if parameter.default is not parameter.empty}
    taken = (f"k.pop({p.name!r}, defaults[{p.name!r}])" if p.name in defaults else f"k.pop({p.name!r})" for p in later)
    return eval(f"lambda a, k: (*a, {', '.join(taken)})", {"defaults": defaults})


def autotuned_winner(autotuned: Autotuned, key: Key, args: Arguments, kwargs: Keywords) -> Any:
    """Returns a triton.Config, or None."""
    listed = autotuned.listed(args, kwargs)
    winner = listed and winner_of(autotuned.keys.identify(key, listed), autotuned.kernel.fn)
    if not winner:
        return None
    config = config_of(winner, listed)
    return config if config in listed or autotuned.allowed([config], listed, args, kwargs) else None


def _before_autotuning(autotune: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(autotune)
    def run(autotuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            autotuned, known = autotuner._tuna
        except AttributeError:
            autotuned, known = autotuner._tuna = with_winners(autotuner), {}
        if autotuned is None:
            return autotune(autotuner, *args, **kwargs)
        try:
            key = autotuned.keys.by_count[len(args)](args, kwargs)
            choice = known.get(key)
            if choice is None:
                choice = _remember(known, key, _first_launch(autotuned, key, args, kwargs))
        except Exception:
            choice = ()
        if choice:
            try:
                return autotuned.launch(*choice, args, kwargs)
            except Exception as error:
                known[key] = ()
                autotuner.cache = {other: config for other, config in autotuner.cache.items() if config is not choice[0]}
                _say_why_not(autotuned.kernel, error)
        _spare_a_capture(autotuned, args, kwargs)
        return autotune(autotuner, *args, **kwargs)

    return run


def with_winners(autotuner: Any) -> Autotuned | None:
    if autotuner.base_fn.__name__ not in kernel_names(is_autotuned=True):
        return None
    autotuned = Autotuned(autotuner)
    return autotuned if autotuned.is_understood else None


def _first_launch(autotuned: Autotuned, key: Key, args: Arguments, kwargs: Keywords) -> tuple[Any, ...]:
    config = autotuned_winner(autotuned, key, args, kwargs)
    if config is None:
        return ()
    autotuned.reset_if_new(config, args, kwargs)
    # Without tuna, Triton would make its pick now, and use that for other sizes too. A widened one is only for this size.
    if config in autotuned.listed(args, kwargs):
        autotuned.autotuner.cache.setdefault(autotuned.tritons_key(args, kwargs), config)
    return config, config.all_kwargs()


def _spare_a_capture(autotuned: Autotuned, args: Arguments, kwargs: Keywords) -> None:
    """Triton cannot time configs while a graph is captured. Without tuna, it would have done so at an earlier launch."""
    if is_capturing() and autotuned.has_launched(key := autotuned.tritons_key(args, kwargs)):
        autotuned.autotuner.cache.setdefault(key, autotuned.first_that_fits(autotuned.listed(args, kwargs), args, kwargs))


def _remember(known: dict[Key, Any], key: Key, value: Any) -> Any:
    if len(known) >= _MOST_KEYS:
        known.clear()
    known[key] = value
    return value


def _say_why_not(kernel: Any, error: Exception) -> None:
    cause = summarise(error).partition("\n")[0]
    say_once(f"a winner of {kernel.fn.__name__} cannot run ({cause}), so that launch goes as it would without tuna")
