"""Evaluates a bundle's expressions: a number, a boolean, a variable's name, or [operator, operands...]."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

Tree = Any
Sizes = Mapping[str, int]

_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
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
    return _OPERATORS[tree[0]](*(evaluate(operand, sizes) for operand in tree[1:]))


def extents(tree: Tree, sizes: Sizes) -> tuple[int, ...]:
    """Evaluates a list of sizes, or one size."""
    value = evaluate(tree, sizes)
    items = value if isinstance(value, list) else [value]
    if any(item != int(item) or item < 0 for item in items):
        raise ValueError(f"{value} is not a size, at {dict(sizes)}")
    return tuple(int(item) for item in items)


def broken(conditions: Iterable[Mapping[str, Any]], sizes: Sizes) -> str | None:
    """Returns the name of the first condition that fails. Dividing by zero is failing."""
    for condition in conditions:
        try:
            if not evaluate(condition["test"], sizes):
                return str(condition["name"])
        except ZeroDivisionError:
            return str(condition["name"])
    return None
