"""Reads a param map's expressions into trees. They are parsed as Python, and never run as Python."""

import ast
import functools
import re

from .trees import Tree

# Strings and numbers are matched only so that no word is found inside them.
_TOKEN = re.compile(r"""  "(?:[^"\\]|\\.)*"  |  '[^']*'  |  \d[\w.]*  |  (?P<word>[^\W\d]\w*)  """, re.VERBOSE)
_SHARED_KEYWORDS = {"if", "else", "for", "in", "and", "or", "not", "True", "False"}
_BOOLEANS = {"true": "True", "false": "False"}

_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "neg",
}
_FUNCTIONS = {"min", "max", "range", "ceil_div", "abs", "int", "ceil", "floor", "list", "len", "any", "all", "sum"}


def parse(text: str) -> Tree:
    """Reads an expression as tuna writes it. Anything else is a SyntaxError."""
    return _tree(ast.parse(_TOKEN.sub(_escape, text), mode="eval").body)


def _escape(token: re.Match[str]) -> str:
    """Puts an underscore before each name, since a manifest may use one of Python's keywords, such as `pass`."""
    word = token["word"]
    if word is None or word in _SHARED_KEYWORDS:
        return token[0]
    return _BOOLEANS.get(word, "_" + word)


def _tree(node: ast.expr) -> Tree:
    match node:
        case ast.Constant(str(text)):
            return ["text", text]
        case ast.Constant(int(number) | float(number)):
            return number
        case ast.Name(escaped):
            return escaped[1:]
        case ast.List(items):
            return ["[]", *map(_tree, items)]
        case ast.Subscript(items, index):
            return ["at", _tree(items), _tree(index)]
        case ast.IfExp(condition, then, otherwise):
            return ["if", _tree(condition), _tree(then), _tree(otherwise)]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return [_OPERATORS[type(op)], _tree(operand)]
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return [_OPERATORS[type(op)], _tree(left), _tree(right)]
        case ast.BoolOp(op, operands):
            return functools.reduce(lambda left, right: [_OPERATORS[type(op)], left, right], map(_tree, operands))
        case ast.Call(ast.Name(escaped), arguments, []) if escaped[1:] in _FUNCTIONS:
            return [escaped[1:], *map(_tree, arguments)]
        case ast.ListComp(element, [ast.comprehension(ast.Name(escaped), items, [condition])]):
            return ["for", escaped[1:], _tree(element), _tree(items), _tree(condition)]
    raise SyntaxError(f"an expression cannot hold Python's {type(node).__name__}")
