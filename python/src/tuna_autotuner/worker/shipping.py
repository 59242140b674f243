"""Pickles Triton kernels by value, so that a compiler need not import the modules that define them.

Importing an engine takes many seconds and a gigabyte, and may create a CUDA context. A kernel needs only its code and the
globals that it names. Both ends run the same interpreter, and the compiler checks that the copy has the original's cache key.
"""

import ast
import functools
import importlib
import inspect
import io
import marshal
import pickle
import sys
import textwrap
from collections.abc import Iterable
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from triton import knobs
from triton.runtime.jit import JITCallable, JITFunction


def dumps(value: Any) -> bytes:
    data = io.BytesIO()
    KernelPickler(data).dump(value)
    return data.getvalue()


def kernel_classes() -> list[Any]:
    """With TRITON_INTERPRET, @triton.jit makes the second. Importing that needs NumPy."""
    if not knobs.runtime.interpret:
        return [JITFunction]
    from triton.runtime.interpreter import InterpretedFunction

    return [JITFunction, InterpretedFunction]


def is_kernel(value: Any) -> bool:
    return isinstance(value, JITCallable) or type(value).__name__ == "InterpretedFunction"


def is_installed_everywhere(module: str | None) -> bool:
    """Reports whether a module is Triton's or Python's, which a compiler imports at no cost."""
    package = (module or "").partition(".")[0]
    return package == "triton" or package in sys.stdlib_module_names


class KernelPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return importlib.import_module, (value.__name__,)
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        if is_kernel(value):
            return reduce_kernel(value)
        if isinstance(value, FunctionType) and value.__module__ != __name__ and not is_installed_everywhere(value.__module__):
            return reduce_function(value)
        return NotImplemented


def reduce_kernel(kernel: Any) -> Any:
    if is_installed_everywhere(kernel.fn.__module__):
        return find, (kernel.fn.__module__, kernel.fn.__qualname__)
    if not isinstance(kernel, JITCallable):  # an interpreted one comes back as one that compiles
        return make_kernel, (JITFunction, kernel.fn, kernel.kwargs)
    settings = {}
    if isinstance(kernel, JITFunction):
        names = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
        settings = {name: getattr(kernel, name) for name in names} | {"repr": kernel._repr}
    return make_kernel, (type(kernel), kernel.fn, settings)


def reduce_function(function: FunctionType) -> Any:
    names = names_in(function.__code__)
    scope = {name: trimmed(function.__globals__[name], names) for name in names if name in function.__globals__}
    scope["__name__"] = function.__module__
    cells = [trimmed(cell.cell_contents, names) for cell in function.__closure__ or ()]
    attributes = ("__name__", "__qualname__", "__defaults__", "__kwdefaults__", "__annotations__")
    # The scope is set last, since functions may name each other in a circle.
    arguments = (function.__code__, cells, {name: getattr(function, name) for name in attributes}, function.__module__)
    return make_function, arguments, scope, None, None, set_scope


@functools.cache
def names_in(code: CodeType) -> frozenset[str]:
    """Returns the globals and attributes that code may use. Triton also reads annotations, which only the source has."""
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names |= names_in(constant)
    if code.co_name.isidentifier():
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
        for node in ast.walk(tree):
            for part in (getattr(node, "annotation", None), getattr(node, "returns", None), *getattr(node, "defaults", ())):
                inner = list(ast.walk(part)) if part else []
                names |= {name.id for name in inner if isinstance(name, ast.Name)}
                names |= {name.attr for name in inner if isinstance(name, ast.Attribute)}
    return frozenset(names)


class PartOfModule:
    """Pickles as a module that holds only some of the original's names."""

    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self.name = name
        self.members = members

    def __reduce__(self) -> Any:
        return make_module, (self.name, self.members)


def trimmed(value: Any, names: Iterable[str], within: tuple[ModuleType, ...] = ()) -> Any:
    if refuses_pickling(value):
        return SimpleNamespace(**{name: getattr(value, name) for name in names if hasattr(value, name)})
    if not isinstance(value, ModuleType) or is_installed_everywhere(value.__name__):
        return value
    members = {name: vars(value)[name] for name in names if name in vars(value)}
    inner = (*within, value)
    kept = {name: trimmed(member, names, inner) for name, member in members.items() if all(member is not m for m in inner)}
    return PartOfModule(value.__name__, kept)


def refuses_pickling(value: Any) -> bool:
    """Such as the `torch.finfo` whose limits are the defaults of a kernel's arguments."""
    if callable(value) or isinstance(value, ModuleType):
        return False
    try:
        value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    except TypeError:
        return True
    return False


def find(module: str, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def make_kernel(kind: Any, function: FunctionType, settings: dict[str, Any]) -> Any:
    return kind(function, **settings)


def make_function(code: CodeType, cells: list[Any], attributes: dict[str, Any], module: str) -> FunctionType:
    function = FunctionType(code, {"__name__": module}, closure=tuple(CellType(value) for value in cells))
    for name, value in attributes.items():
        setattr(function, name, value)
    return function


def set_scope(function: FunctionType, scope: dict[str, Any]) -> None:
    function.__globals__.update(scope)


def make_module(name: str, members: dict[str, Any]) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(members)
    return module
