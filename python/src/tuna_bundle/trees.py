"""Evaluates expressions: a number, a boolean, a variable's name, or [operator, operands...]."""

import math
import operator
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

Tree = Any
Sizes = Mapping[str, int]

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


def evaluate(tree: Tree, sizes: Sizes) -> Any:
    if isinstance(tree, str):
        return sizes[tree]
    if not isinstance(tree, list):
        return tree
    match tree:
        case ["text", text]:
            return text
        case ["if", condition, then, otherwise]:
            return evaluate(then if evaluate(condition, sizes) else otherwise, sizes)
        case ["and", left, right]:
            return evaluate(left, sizes) and evaluate(right, sizes)
        case ["or", left, right]:
            return evaluate(left, sizes) or evaluate(right, sizes)
        case ["for", variable, element, items, condition]:
            scopes = (ChainMap({variable: item}, cast(dict[str, int], sizes)) for item in evaluate(items, sizes))
            return [evaluate(element, scope) for scope in scopes if evaluate(condition, scope)]
    return _OPERATORS[tree[0]](*(evaluate(operand, sizes) for operand in tree[1:]))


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
    """Returns the name of the first condition that fails. Dividing by zero is failing, and so is going out of range."""
    for condition in conditions:
        try:
            if not evaluate(condition["test"], sizes):
                return str(condition["name"])
        except (ArithmeticError, IndexError):
            return str(condition["name"])
    return None
