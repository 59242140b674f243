"""Keeps @triton.autotune from timing configs inside a call, where launches may be skipped or captured."""

from typing import Any


def launch_untimed(autotuner: Any, config: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Launches with the manifest's values for what the decorator tunes, and for the rest with its first config that suits."""
    autotuner.nargs = named = dict(zip(autotuner.arg_names, args, strict=False))  # pruning reads them
    chosen = {name: value for name, value in config.items() if _tunes(autotuner, name)}
    passed = {name: value for name, value in kwargs.items() if name not in chosen}
    suitable = list(autotuner.prune_configs(passed)) if len(autotuner.configs) > 1 else autotuner.configs
    own = next((own for own in suitable if chosen.items() <= own.all_kwargs().items()), suitable[0])
    keywords = own.all_kwargs() | kwargs | chosen
    autotuner.best_config = own
    if own.pre_hook is not None:
        own.pre_hook(named | keywords)
    return autotuner.fn.run(*args, **keywords)


def _tunes(autotuner: Any, name: str) -> bool:
    """Every Config has num_warps and the like. Unless the decorator varies one, the manifest may mean another kernel's."""
    values = {str(config.all_kwargs().get(name)) for config in autotuner.configs}
    return len(values) > 1 or name in autotuner.configs[0].kwargs
