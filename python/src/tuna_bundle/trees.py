"""Evaluates expressions: a number, a boolean, a variable's name, or [operator, operands...]."""

import math
import operator
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

Tree = Any
Sizes = Mapping[str, int]
Formula = Callable[[Sizes], Any]

# The limits of tuna's own evaluator, which keep a slip in a rule from taking all memory.
_MAX_BITS = 63
_MAX_ITEMS = 100_000


def _multiply(a: Any, b: Any) -> Any:
    if isinstance(a, list) and len(a) * b > _MAX_ITEMS:
        raise OverflowError("a list is too long")
    return a * b


def _power(base: float, exponent: float) -> Any:
    if abs(base) > 1 and exponent > _MAX_BITS:
        raise OverflowError("a number is too large")
    return base**exponent


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    if len(numbers) > _MAX_ITEMS:
        raise OverflowError("a list is too long")
    return list(numbers)


_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": _multiply,
    "**": _power,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda a, b: a * _power(2, b),
    ">>": operator.rshift,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "neg": operator.neg,
    "not": operator.not_,
    "at": operator.getitem,
    "in": lambda item, items: item in items,
    "[]": lambda *items: list(items),
    "ceil_div": lambda a, b: -(-a // b),
    "ceil": math.ceil,
    "floor": math.floor,
    "abs": abs,
    "all": all,
    "any": any,
    "int": int,
    "len": len,
    "list": list,
    "max": max,
    "min": min,
    "range": _range,
    "sum": sum,
}


# A bundle's trees are asked again at every new batch size. They are lists, and so are known by their identity,
# which holding them here keeps from being used again.
_formulas: dict[int, tuple[Tree, Formula]] = {}
_FORMULAS_KEPT = 1 << 15


def evaluate(tree: Tree, sizes: Sizes) -> Any:
    return _remembered(tree)(sizes)


def _remembered(tree: Tree) -> Formula:
    known = _formulas.get(id(tree))
    if known is None:
        if len(_formulas) >= _FORMULAS_KEPT:
            _formulas.clear()
        known = _formulas[id(tree)] = tree, compiled(tree)
    return known[1]


def compiled(tree: Tree) -> Formula:
    """Returns a function that works out an expression, for one that is asked many times."""
    if isinstance(tree, str):
        return operator.itemgetter(tree)
    if not isinstance(tree, list):
        return lambda _: tree
    match tree:
        case ["text", text]:
            return lambda _: text
        case ["for", variable, element, items, condition]:
            return _comprehension(variable, compiled(element), compiled(items), compiled(condition))
        case ["[]", *items] if not any(map(_varies, items)):
            listed = [compiled(item)({}) for item in items]
            return lambda _: listed
        case [name, str(variable), right] if name in _OPERATORS and not _varies(right):  # the commonest, as in format == "fp4"
            apply, value = _OPERATORS[name], compiled(right)({})
            return lambda sizes: apply(sizes[variable], value)
    return _operation(tree[0], [compiled(operand) for operand in tree[1:]])


def _varies(tree: Tree) -> bool:
    """Reports whether it is anything but a literal, or a list of those."""
    if isinstance(tree, list):
        return any(map(_varies, tree[1:])) if tree[0] == "[]" else tree[0] != "text"
    return isinstance(tree, str)


def _operation(name: str, operands: list[Formula]) -> Formula:
    match name, operands:
        case "if", [condition, then, otherwise]:
            return lambda sizes: then(sizes) if condition(sizes) else otherwise(sizes)
        case "and", [left, right]:
            return lambda sizes: left(sizes) and right(sizes)
        case "or", [left, right]:
            return lambda sizes: left(sizes) or right(sizes)
    apply = _OPERATORS[name]
    match operands:
        case [only]:
            return lambda sizes: apply(only(sizes))
        case [left, right]:
            return lambda sizes: apply(left(sizes), right(sizes))
    return lambda sizes: apply(*[operand(sizes) for operand in operands])


def _comprehension(variable: str, element: Formula, items: Formula, condition: Formula) -> Formula:
    def listed(sizes: Sizes) -> list[Any]:
        scopes = (ChainMap({variable: item}, cast(dict[str, int], sizes)) for item in items(sizes))
        return [element(scope) for scope in scopes if condition(scope)]

    return listed


def constant(value: Any) -> Tree:
    if isinstance(value, list):
        return ["[]", *map(constant, value)]
    return ["text", value] if isinstance(value, str) else value


def extents(tree: Tree, sizes: Sizes) -> tuple[int, ...]:
    """Evaluates a list of sizes, or one size."""
    value = evaluate(tree, sizes)
    items = value if isinstance(value, list) else [value]
    if any(item != int(item) or item < 0 for item in items):
        raise ValueError(f"{value} is not a size, at {dict(sizes)}")
    return tuple(int(item) for item in items)


def broken(conditions: Iterable[Mapping[str, Any]], sizes: Sizes) -> str | None:
    return first_failing(((condition["name"], _remembered(condition["test"])) for condition in conditions), sizes)


def first_failing(conditions: Iterable[tuple[str, Formula]], sizes: Sizes) -> str | None:
    """Returns the name of the first condition that fails. Dividing by zero is failing, and so is going out of range."""
    for name, test in conditions:
        try:
            if not test(sizes):
                return name
        except (ArithmeticError, IndexError):
            return name
    return None
