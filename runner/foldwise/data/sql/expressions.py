"""An expression of a `derive` rule in SQL. `expressions/evaluation.py` defines what it means."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import reduce

from foldwise.core.lazy import np, pa
from foldwise.core.sql import maths
from foldwise.core.sql.dialects import no_sql
from foldwise.core.sql.values import Kind, Query, Sql
from foldwise.data.dataset import Dataset
from foldwise.data.expressions.functions import FUNCTIONS
from foldwise.data.expressions.syntax import Expression
from foldwise.data.sql import values
from foldwise.data.values.conventions import FileConventions
from foldwise.data.values.dates import DATE_START
from foldwise.data.values.kinds import ColumnKind
from foldwise.data.values.numbers import is_number
from foldwise.data.values.parsing import parses_as
from foldwise.data.values.text import TextColumn

_COMPARISONS: dict[type, Callable[[Sql, Sql], Sql]] = {
    ast.Eq: Sql.equals,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def _power(base: Sql, power: Sql) -> Sql:
    base, power = base.named(), power.named()
    is_real = (base > 0) | ((base < 0) & power.equals(maths.floor(power)))
    size = (power * maths.log(base.call("ABS(_0)"))).named()
    is_finite = (is_real & (size.call("ABS(_0)") < 700.0)) | (base.equals(0) & (power >= 0))
    return (
        is_finite.where(base).call("POWER(_0, _1)", power).filled((is_real & (size < 0)).where(0.0))
    )


def _floor_divide(value: Sql, divisor: Sql) -> Sql:
    """As in Python, where `1 // 0.1` is 9 because 0.1 is a little over a tenth."""
    value, divisor = value.named(), divisor.named()
    nearest = maths.floor(maths.ratio(value, divisor)).named()
    # Split the divisor into two halves, whose products with a whole number are exact.
    high = (divisor + divisor * 2.0**27 - divisor * 2.0**27).named()
    left = value - nearest * high - nearest * (divisor - high)
    return nearest - (maths.ratio(left, divisor) < 0).where(1.0, 0.0)


def _round(value: Sql) -> Sql:
    """A half goes to the even neighbour, which the engines do not agree on."""
    value = value.named()
    low = maths.floor(value).named()
    part = (value - low).named()
    return part.equals(0.5).where(low + maths.remainder(low, 2.0), maths.floor(value + 0.5))


def _log10(value: Sql) -> Sql:
    """Exact for a power of ten, as older versions of SQLite are not."""
    near = (maths.log(value) / math.log(10)).named()
    whole = maths.floor(near + 0.5).named()
    power = value.query.value(10.0).call("POWER(_0, _1)", whole)
    return power.equals(value.named()).where(whole, near)


def _choice(test: Callable[[Sql, Sql], Sql]) -> Callable[[Sql, Sql], Sql]:
    def chosen(one: Sql, other: Sql) -> Sql:
        one, other = one.named(), other.named()
        return one.query.case([(test(one, other), one), (one.is_known(), other)])

    return chosen


_ARITHMETIC: dict[type, Callable[[Sql, Sql], Sql]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: maths.ratio,
    ast.FloorDiv: _floor_divide,
    ast.Mod: lambda value, divisor: value.named() - _floor_divide(value, divisor) * divisor.named(),
    ast.Pow: _power,
}
_FUNCTIONS: dict[str, Callable[..., Sql]] = {
    "abs": lambda x: x.call("ABS(_0)"),
    "sqrt": lambda x: (x.named() >= 0).where(x.named()).call("SQRT(_0)"),
    "exp": maths.exp,
    "log": maths.log,
    "log10": _log10,
    "log1p": lambda x: maths.log(x + 1.0),
    "floor": maths.floor,
    "ceil": lambda x: x.call("CEIL(_0)"),
    "round": _round,
    "min": _choice(operator.le),
    "max": _choice(operator.ge),
    "missing": lambda x: x.is_gap() if x.kind != "condition" else x & ~x,
    **{
        part: lambda date, part=part: values.date_part(date, part)
        for part in ("year", "month", "day", "hour", "weekday")
    },
    "lower": lambda text: text.call("LOWER(_0)"),
    "length": lambda text: text.call("CAST(LENGTH(_0) AS DOUBLE PRECISION)", kind="number"),
    "contains": values.contains,
    "starts_with": values.starts_with,
    "ends_with": values.ends_with,
}


def constant(text: str, kind: ColumnKind) -> float | str | None:
    """What `text` in a config stands for among values of `kind`. None is a gap."""
    cells = TextColumn.of(pa.array([text], pa.large_string()))
    if kind == "text":
        return cells.values[0].as_py()  # type: ignore[no-any-return]
    [value] = parses_as(kind, cells, FileConventions(Dataset(decimal="."))).first
    return None if np.isnan(value) else values.seconds(value) if kind == "date" else float(value)


class SqlExpression:
    """An expression whose names stand for `columns`, by the placeholders in its tree."""

    def __init__(self, expression: Expression, columns: Mapping[str, Sql], query: Query) -> None:
        self._expression, self._columns, self._query = expression, columns, query

    def column(self) -> Sql:
        """The expression as a new column. A condition gives 1 and 0."""
        value = self._value(self._expression.tree)
        return self._convert("number", value) if value.kind == "condition" else value

    def _value(self, node: ast.expr) -> Sql:
        match node:
            case ast.Constant(bool() as truth):
                return Sql(self._query, str(truth).upper(), "condition")
            case ast.Constant(str()):
                return self._as("text", node)
            case ast.Constant(int() | float() as number):
                return self._query.value(float(number))
            case ast.Name(name):
                return self._columns[name]
            case ast.UnaryOp(ast.Not(), operand):
                return ~self._as("condition", operand)
            case ast.UnaryOp(sign, operand):
                value = self._as("number", operand)
                return -value if isinstance(sign, ast.USub) else value
            case ast.BoolOp(join, operands):
                tests = [self._as("condition", operand) for operand in operands]
                return reduce(operator.and_ if isinstance(join, ast.And) else operator.or_, tests)
            case ast.BinOp(left, ast.Sub(), right) if self._common_kind(left, right) == "date":
                return (self._as("date", left) - self._as("date", right)) / values.DAY
            case ast.BinOp(left, sign, right):
                return _ARITHMETIC[type(sign)](self._as("number", left), self._as("number", right))
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [items]):
                tests = [self._compare(ast.Eq, left, item) for item in items.elts]  # type: ignore[attr-defined]
                found = reduce(operator.or_, tests or [self._value(ast.Constant(False))])
                return found if isinstance(test, ast.In) else ~found
            case ast.Compare(left, signs, rights):
                pairs = zip(signs, [left, *rights], rights, strict=False)
                return reduce(operator.and_, (self._compare(type(s), a, b) for s, a, b in pairs))
            case ast.Call(ast.Name("where"), [condition, then, otherwise]):
                kind = self._common_kind(then, otherwise)
                chosen = self._as(kind, then), self._as(kind, otherwise)
                return self._as("condition", condition).where(*chosen).as_kind(kind)
            case ast.Call(ast.Name(name), arguments) if name in _FUNCTIONS:
                takes = FUNCTIONS[name].takes
                if takes[-1] == "quoted text":
                    text, part = self._as("text", arguments[0]), ast.literal_eval(arguments[1])
                    text.suggest([part, f"{part}x", f"x{part}"])
                    return _FUNCTIONS[name](text, part)
                return _FUNCTIONS[name](*map(self._as, takes, arguments))
        raise self._refusal("")

    def _as(self, kind: str, node: ast.expr) -> Sql:
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            return self._convert(kind, self._value(node))
        if kind not in ("number", "date"):
            return self._convert(kind, self._literal(constant(node.value, "text"), "text"))
        return self._literal(constant(node.value, kind), kind)  # type: ignore[arg-type]

    def _literal(self, value: float | str | None, kind: Kind) -> Sql:
        if value is not None:
            return self._query.value(value).as_kind(kind)
        cast = "CAST(_0 AS TEXT)" if kind == "text" else "CAST(_0 AS DOUBLE PRECISION)"
        return self._query.value(None).call(cast, kind=kind)

    def _convert(self, kind: str, value: Sql) -> Sql:
        match value.kind, kind:
            case found, _ if kind in (found, "any"):
                return value
            case "condition", "number":
                return value.where(1.0, 0.0)
            case "text", "number":
                value.accepts(is_number)
                return values.parsed_number(value)
            case "text", "date":
                value.accepts(DATE_START.match)
                return values.as_date(value)
            case "text", "condition":
                value.suggest(["True", "False"], are_usual=True)
                value.accepts(lambda text: text.lower() in ("true", "false"))
                words = ["true", "1"] if self._query.dialect.name == "sqlite" else ["true"]
                return value.call("LOWER(_0)").is_in(words)
            case "number", "text":
                # The engines write fractions each in their own way.
                value = value.named()
                is_whole = value.equals(maths.floor(value)) & (value.call("ABS(_0)") < 1e18)
                (is_whole | value.is_gap()).required()
                return is_whole.where(value).call("CAST(CAST(_0 AS BIGINT) AS TEXT)", kind="text")
        raise self._refusal(f", which uses a {value.kind} as a {kind},")

    def _common_kind(self, *nodes: ast.expr) -> Kind:
        kinds = (self._value(node).kind for node in nodes)
        return min(kinds, key=("date", "number", "condition", "text").index)

    def _compare(self, test: type, left: ast.expr, right: ast.expr) -> Sql:
        if test is ast.NotEq:
            return ~self._compare(ast.Eq, left, right)
        kind = self._common_kind(left, right)
        kind = "number" if kind == "condition" and test is not ast.Eq else kind
        one, other = self._as(kind, left), self._as(kind, right)
        for node, side in (left, other), (right, one):
            if isinstance(node, ast.Constant) and kind != "condition":
                if (value := constant(str(node.value), kind)) is not None:
                    side.suggest([value])
                elif test is ast.Eq and isinstance(node.value, str):
                    return side.is_gap()
        if kind == "condition":
            return (~one).equals(~other)
        if kind == "text" and test is not ast.Eq and self._query.dialect.name == "postgres":
            # The other engines, like `predict`, order text by its bytes.
            one = self._query.of(f'({one.bracketed()} COLLATE "C")', [one], "text")
        return _COMPARISONS[test](one, other)

    def _refusal(self, why: str) -> Exception:
        return no_sql(
            f"The expression {self._expression.text!r}{why}",
            "Compute that column before training, and give it to the query too.",
        )
