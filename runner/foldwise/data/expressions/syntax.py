"""The syntax of the expressions in `keep`, `drop` and `derive`.

Python's parser makes the tree, and every node is checked against a short list. Nothing is ever
compiled or executed: `evaluation.py` walks the tree.
"""

from __future__ import annotations

import ast
import math
import re
import sys
import warnings
from dataclasses import dataclass
from functools import lru_cache

from foldwise.config.limits import Limits
from foldwise.core.errors import InputError
from foldwise.core.wording import counted, suggestion
from foldwise.data.expressions.functions import FUNCTIONS
from foldwise.data.values.text import quoted

_DEEPEST = 200
"""The deepest nesting allowed, which keeps evaluation within Python's recursion limit."""
_TOKEN = re.compile(
    r"""(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`(?P<quoted>[^`]+)`"""
    r"|(?P<number>[0-9][0-9_]*\.?[0-9]*(?:[eE][+-]?[0-9]+)?\w*)"
    r"|(?P<word>[^\W\d][\w\u0300-\u036f]*)(?P<call>\s*\()?|(?P<sign>&&?|\|\|?|~|#|\s)"
)
_SIGNS = {"&": " and ", "|": " or ", "~": " not ", "#": " ? "}
_KEYWORDS = {"and": "and", "or": "or", "not": "not", "in": "in", "true": "True", "false": "False"}
_OPERATORS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.USub, ast.UAdd),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
    *(ast.And, ast.Or, ast.Not, ast.Load),
)
_FORMS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Name)


@dataclass(frozen=True)
class Expression:
    """A parsed and checked expression."""

    text: str
    tree: ast.expr
    columns: dict[str, str]
    """Maps each placeholder name in `tree` to the column name that the user typed."""

    def admit(self, limits: Limits, key: str) -> None:
        """Raise InputError if the expression is over a limit."""
        if len(self.text) > limits.expression_length:
            raise InputError(
                f"{key} has {len(self.text):,} characters, over limits.expression_length="
                f"{limits.expression_length:,}. Split it into several rules, or raise that limit."
            )
        for node in ast.walk(self.tree):
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
                size = _size(node.right)
                if size > limits.expression_power:
                    raise InputError(
                        f"{key} has a power of {size:g}, over limits.expression_power="
                        f"{limits.expression_power}. Use a smaller one, or raise that limit."
                    )


def _size(node: ast.expr) -> float:
    """Bound the magnitude of a literal, or of a power of literals. Anything else counts as 1."""
    match node:
        case ast.Constant(int() | float() as value):
            return abs(value)
        case ast.UnaryOp(operand=operand):
            return _size(operand)
        case ast.BinOp(left, ast.Pow(), right):
            return math.pow(min(_size(left), 1e9), min(_size(right), 30))
    return 1


@lru_cache(maxsize=256)
def parse(text: str, key: str) -> Expression:
    """Parse and check an expression. `key` is the setting that holds it, for error messages."""
    names: dict[str, str] = {}

    def plain(token: re.Match[str]) -> str:
        word = token["word"] or ""
        if token["sign"]:
            return _SIGNS.get(token["sign"][0], " ")
        if word.lower() in _KEYWORDS:
            return f" {_KEYWORDS[word.lower()]} {'(' if token['call'] else ''}"
        if token["call"]:
            return f" {word}("
        # Use placeholders, so that a column may be named like a Python keyword.
        if column := token["quoted"] or word:
            return f" {names.setdefault(column, f'_{len(names)}')} "
        return token[0]

    source = _TOKEN.sub(plain, text).strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
        _check(tree, set(names.values()), 0)
    except (SyntaxError, ValueError):
        problem = (
            "cannot be read. Write == to compare, put text in quotes, and put a column name "
            "that has spaces or signs in `backticks`."
        )
    except (RecursionError, MemoryError):
        problem = "is nested too deeply. Split it into several rules."
    except InputError as error:
        problem = str(error)
    else:
        return Expression(text, tree, {name: column for column, name in names.items()})
    raise InputError(f"{key}: {quoted(text, 80)} {problem}")


def _check(node: ast.AST, names: set[str], depth: int) -> None:
    """Raise if the tree holds any syntax that is not on the allowed list."""
    if depth > _DEEPEST:
        raise RecursionError
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name(name) if name not in names:
            raise SyntaxError
        case ast.Constant(str()):
            pass
        case ast.Constant(int() | float() as value):
            if abs(value) > sys.float_info.max:
                raise InputError("has a number that is too large.")
        case ast.Call(ast.Name(name), arguments, []) if name not in names:
            if name not in FUNCTIONS:
                raise InputError(f"calls '{name}', which is unknown. {suggestion(name, FUNCTIONS)}")
            if len(arguments) != len(FUNCTIONS[name].takes):
                count = counted(len(FUNCTIONS[name].takes), "argument")
                raise InputError(f"must give {name}() {count}.")
            children = list(arguments)
        case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.List(items) | ast.Tuple(items)]):
            children = [left, *items]
        case ast.Compare(ops=operators):
            if any(isinstance(operator, ast.In | ast.NotIn) for operator in operators):
                raise InputError("needs a list after `in`, as in x in [1, 2].")
        case ast.BitXor():
            raise InputError("has ^. Write ** for a power.")
        case _ if not isinstance(node, _FORMS + _OPERATORS):
            raise InputError(
                "is not allowed. An expression has only columns, numbers, quoted text, "
                "arithmetic, comparisons, and, or, not, and the named functions. Put a column "
                "name that has points or signs in `backticks`."
            )
    for child in children:
        _check(child, names, depth + 1)


def comparison(column: str, operator: str, value: object) -> str:
    """Write the expression that compares a column with a value, or with a list of values."""
    return f"`{column}` {operator} {value!r}"
