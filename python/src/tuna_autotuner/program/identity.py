"""Says which launches are the same problem, in a way that holds from one run of a program to the next.

A variant is a kernel with its constexprs, its arguments' types and its configs. A problem is a variant with its sizes,
each rounded up to a power of two.
"""

import ast
import hashlib
import inspect
import math
import re
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from ..worker.shipping import is_installed_everywhere, is_kernel, names_in

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
Key = tuple[Any, ...]

OPTIONS = ("num_warps", "num_stages", "maxnreg", "num_ctas")
LARGEST_POWER = 62
# Integers that change from one launch to the next, and say nothing of its size.
_NO_SIZE = re.compile("seed|offset", re.IGNORECASE)
# These mean something else in a manifest or a shapes file.
_TAKEN = ("elements", "programs", "name", "kernel", "count", "arch", "sms", "max_shared")


@dataclass(frozen=True)
class Identity:
    variant: str
    sizes: dict[str, int]


class Keys:
    """Makes keys for one kernel's launches. A key is quick to make, and decides the launch's identity.

    The values of the arguments in `exact` go into the key too, and not into the identity.
    """

    def __init__(self, function: FunctionType, exact: Collection[str] = ()) -> None:
        self.function = function
        self._parameters = inspect.signature(function).parameters
        self._exact = [name for name in exact if name in self._parameters]
        self.by_count = ByCount(self._write)

    def _write(self, count: int) -> Callable[[Arguments, Keywords], Key]:
        """A loop over the arguments would take several times as long as this straight line of code."""
        given = {name: f"a[{place}]" if place < count else f"get({name!r})" for place, name in enumerate(self._parameters)}
        parts = [self._part(name).format(given[name]) for name in self._parameters]
        parts += [f"get({name!r})" for name in OPTIONS]
        parts += [f"getattr(v := {given[name]}, 'dtype', v)" for name in self._exact]
        source = f"""def key(a, k):
            get = k.get
            first = {next(iter(given.values()), None)}
            elements, device = (first.numel(), first.get_device()) if hasattr(first, "numel") else (1, 0)
            grid = get("grid")
            programs = prod(grid) if grid.__class__ is tuple else 1
            return (elements - 1).bit_length(), (programs - 1).bit_length(), device, {", ".join(parts)}"""
        scope = {"prod": math.prod, "kind_of": _kind_of, "ONE": 1}
        exec(source, scope)
        return scope["key"]  # type: ignore[return-value]

    def _part(self, name: str) -> str:
        if self._is_constexpr(name):
            return "{}"
        if "stride" in name.lower():  # a matrix that is stored the other way round wants other configs
            return "{} is ONE"
        size = "'int'" if _NO_SIZE.search(name) else "(v > 0 and v - 1).bit_length()"
        return size + " if (v := {}).__class__ is int else v is None or getattr(v, 'dtype', None) or kind_of(v)"

    def _is_constexpr(self, name: str) -> bool:
        return "constexpr" in str(self._parameters[name].annotation)

    def identify(self, key: Key, listed: Collection[Any] = ()) -> Identity:
        """`listed` has the configs of the kernel's autotuner, if it has one."""
        elements, programs, _, *rest = key
        powers = {"elements": elements, "programs": programs}
        fixed = []
        for name, part in zip([*self._parameters, *OPTIONS], rest, strict=False):
            if name in self._parameters and not self._is_constexpr(name) and part.__class__ is int:
                powers[name + "_" if name in _TAKEN else name] = part
            else:
                fixed.append(f"{name}={text_of(part)}")
        fixed += [text_of(sorted(config.all_kwargs().items())) for config in listed]
        package = self.function.__module__.partition(".")[0].replace("__mp_main__", "__main__")
        mark = digest(package, self.function.__code__.co_filename.rpartition("/")[2], *fixed)[:8]
        sizes = {name: 1 << min(power, LARGEST_POWER) for name, power in powers.items()}
        return Identity(f"{self.function.__name__}@{'auto-' if listed else ''}{mark}", sizes)


class ByCount(dict[int, Callable[[Arguments, Keywords], Key]]):
    """Has a function for each number of positional arguments, which is written when it is first needed."""

    def __init__(self, write: Callable[[int], Callable[[Arguments, Keywords], Key]]) -> None:
        super().__init__()
        self._write = write

    def __missing__(self, count: int) -> Callable[[Arguments, Keywords], Key]:
        return self.setdefault(count, self._write(count))


def _kind_of(value: Any) -> Any:
    """Takes an argument that is neither a tensor, an integer nor None."""
    if value.__class__ is float:
        return "float"
    if isinstance(value, tuple):
        return tuple(getattr(item, "dtype", None) or _kind_of(item) for item in value)
    if hasattr(value, "block_shape"):  # a tensor descriptor, whose blocks a config's hook may set
        return "descriptor", value.base.dtype, *((size - 1).bit_length() for size in value.shape)
    return text_of(value) if type(value).__name__ == "constexpr" else type(value).__name__


def text_of(value: Any) -> str:
    if is_kernel(value):
        return fingerprint(value.fn)
    if isinstance(value, tuple | list):
        return f"({', '.join(map(text_of, value))})"
    return text_of(value.value) if type(value).__name__ == "constexpr" else str(value)


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:16]


def name_of(sizes: Mapping[str, int]) -> str:
    """Is the stem of a problem's files."""
    return digest(*sorted(sizes.items()))


def fingerprint(function: FunctionType) -> str:
    """Covers a kernel's code, the kernels that it calls and the constants that it names. Comments and layout do not count."""
    return digest(*sorted(part if isinstance(part, str) else ast.dump(part) for part in _parts(function, set())))


def has_a_loop(function: FunctionType) -> bool:
    trees = (part for part in _parts(function, set()) if not isinstance(part, str))
    return any(isinstance(node, ast.For | ast.While) for tree in trees for node in ast.walk(tree))


def _parts(function: FunctionType, seen: set[FunctionType]) -> Iterator[ast.AST | str]:
    if function in seen or is_installed_everywhere(function.__module__):
        return
    seen.add(function)
    tree: Any = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    tree.decorator_list = []
    yield tree
    names = names_in(function.__code__)
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    named: list[tuple[str, Any]] = [(name, function.__globals__.get(name)) for name in names] + list(
        zip(function.__code__.co_freevars, cells, strict=True)
    )
    modules = [value for _, value in named if isinstance(value, ModuleType) and not is_installed_everywhere(value.__name__)]
    for name, value in named + [(name, vars(module).get(name)) for module in modules for name in names]:
        if is_kernel(value):
            yield from _parts(value.fn, seen)
        elif type(value).__name__ == "constexpr":
            yield f"{name}={text_of(value)}"
