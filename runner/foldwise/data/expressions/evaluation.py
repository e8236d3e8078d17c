"""Evaluating an expression over whole columns."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping

from foldwise.core.arrays import Flags, Floats
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.data.cleaning.base import RuleContext
from foldwise.data.expressions.functions import FUNCTIONS, Value, gaps
from foldwise.data.expressions.syntax import Expression
from foldwise.data.values.dates import DATETIME
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.parsing import interpret, parses_as
from foldwise.data.values.text import TextColumn, quoted, to_flags

_ARITHMETIC: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
}
_COMPARISONS: dict[type, str] = {
    ast.Eq: "equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}


class _TextLiteral(TextColumn):
    """A quoted string in the expression, as opposed to a column's text."""


def _kind(value: Value) -> str:
    if isinstance(value, TextColumn):
        return "text"
    return "condition" if value.dtype == bool else column_kind(value)


class BoundExpression:
    """An expression whose names stand for the columns of one table."""

    def __init__(self, expression: Expression, frame: pd.DataFrame, context: RuleContext) -> None:
        self._expression, self._frame, self._context = expression, frame, context
        self.columns = context.find(expression.columns.values(), frame)
        self.complete = len(self.columns) == len(expression.columns)
        """False when new rows lack one of its columns."""
        self._names: Mapping[str, str] = dict(zip(expression.columns, self.columns, strict=False))

    def condition(self) -> Flags:
        """Evaluate the expression as a condition, giving one boolean per row."""
        everywhere = np.ones(len(self._frame), bool)
        return np.resize(
            self._array("condition", self._expression.tree, everywhere), len(everywhere)
        )

    def column(self) -> np.ndarray | pd.arrays.ArrowStringArray:
        """Evaluate the expression as a new column. A condition gives 1 and 0."""
        rows = len(self._frame)
        value = self._value(self._expression.tree, np.ones(rows, bool))
        if isinstance(value, TextColumn):
            return TextColumn(value.values, np.resize(value.codes, rows)).text()
        return np.resize(value.astype(float) if value.dtype == bool else value, rows)

    def _value(self, node: ast.expr, active: Flags) -> Value:
        """Evaluate a node. An undefined result, such as log(0), is an error only in the `active`
        rows."""
        match node:
            case ast.Constant(str() as text):
                return _TextLiteral.of(pa.array([text.encode(errors="replace")], pa.large_string()))
            case ast.Constant(literal):
                return np.array([literal], bool if isinstance(literal, bool) else float)
            case ast.Name(name):
                column = self._frame[self._names[name]]
                return (
                    TextColumn.of(column) if column_kind(column) == "text" else np.asarray(column)
                )
            case ast.UnaryOp(ast.Not(), operand):
                return ~self._array("condition", operand, active)
            case ast.UnaryOp(sign, operand):
                number = self._array("number", operand, active)
                return -number if isinstance(sign, ast.USub) else number
            case ast.BoolOp(operator, operands):
                # A row reaches the next operand of `and` while true, and of `or` while false.
                is_and = isinstance(operator, ast.And)
                undecided = np.ones(1, bool)
                for operand in operands:
                    truth = self._array("condition", operand, active & undecided)
                    undecided = undecided & (truth == is_and)
                return undecided if is_and else ~undecided
            case ast.BinOp(left, operator, right):
                first, second = self._operands([left, right], active)
                return self._arithmetic(type(operator), first, second, active)
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [items]):
                value, found = self._value(left, active), np.zeros(1, bool)
                for item in items.elts:  # type: ignore[attr-defined]
                    found = found | self._compare(ast.Eq, value, self._value(item, active))
                return found if isinstance(test, ast.In) else ~found
            case ast.Compare(left, tests, rights):
                values = self._operands([left, *rights], active)
                truth = np.ones(1, bool)
                for comparison, first, second in zip(tests, values, values[1:], strict=False):
                    truth = truth & self._compare(type(comparison), first, second)
                return truth
            case ast.Call(ast.Name("where"), [test_node, then, otherwise]):
                truth = self._array("condition", test_node, active)
                pair = self._value(then, active & truth), self._value(otherwise, active & ~truth)
                return FUNCTIONS["where"].call(truth, *self._common_kind(*pair))
            case ast.Call(ast.Name(name), arguments):
                takes, call = FUNCTIONS[name]
                pairs = list(zip(takes, arguments, strict=True))
                if takes[0] == "number":
                    return self._finite(
                        call, [self._array(*pair, active) for pair in pairs], active
                    )
                return call(*(self._argument(*pair, active) for pair in pairs))
        raise AssertionError(f"parse() let {node} through")

    def _operands(self, nodes: list[ast.expr], active: Flags) -> list[Value]:
        """Evaluate operands. If all are columns of times with a zone, convert them to UTC first."""
        names = [self._names[node.id] if isinstance(node, ast.Name) else "" for node in nodes]
        if all(
            n in self._context.utc_offsets and column_kind(self._frame[n]) == "date" for n in names
        ):
            return [np.asarray(self._context.in_utc(self._frame[name])) for name in names]
        return [self._value(node, active) for node in nodes]

    def _array(self, kind: str, node: ast.expr, active: Flags) -> np.ndarray:
        return np.asarray(self._convert(kind, self._value(node, active)))

    def _argument(self, kind: str, node: ast.expr, active: Flags) -> Value | bytes:
        if kind != "quoted text":
            return self._convert(kind, self._value(node, active))
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value.encode(errors="replace")
        raise self._error("needs quoted text as the thing to look for.")

    def _convert(self, kind: str, value: Value) -> Value:
        """Convert a value to `kind`, or raise InputError if that makes no sense."""
        found = _kind(value)
        if kind in (found, "any"):
            return value
        if (found, kind) == ("condition", "number"):
            return np.asarray(value, float)
        if isinstance(value, TextColumn) and kind in ("number", "date"):
            # Ids are text, and so is a quoted date, yet `user == 7` and `day < "2020-06-01"` work.
            conventions = self._context.conventions
            values, *faults = interpret(value, parses_as(kind, value, conventions), conventions)  # type: ignore[arg-type]
            bad = np.flatnonzero(np.logical_or(*faults))
            if len(bad):
                example = quoted(value.values[value.codes[bad[0]]].as_py())
                raise self._error(
                    f"needs a {kind}, but meets text such as {example}. If that is from a "
                    f"column, put a parse_{kind} rule before this one."
                )
            return values
        if isinstance(value, TextColumn) and kind == "condition":
            # A column of True and False is text.
            words = pc.utf8_lower(value.values)
            if set(words.to_pylist()) <= {"true", "false", None}:
                return to_flags(pc.equal(words, "true"))[value.codes]
        if (found, kind) == ("number", "text"):
            return TextColumn.of(value)
        example = " such as x > 0" if kind == "condition" else ""
        raise self._error(f"needs a {kind}{example} where it has a {found}.")

    def _common_kind(self, left: Value, right: Value) -> tuple[Value, Value]:
        """Convert two values to a common kind."""
        kind = min(_kind(left), _kind(right), key=("date", "number", "condition", "text").index)
        return self._convert(kind, left), self._convert(kind, right)

    def _compare(self, test: type, left: Value, right: Value) -> Flags:
        if test is ast.NotEq:
            return ~self._compare(ast.Eq, left, right)
        literal = isinstance(left, _TextLiteral), isinstance(right, _TextLiteral)
        left, right = self._common_kind(left, right)
        # `x == "?"` asks for the cells that said so, and those were read as gaps.
        sides = zip(literal, (left, right), strict=True)
        if test is ast.Eq and any(is_quoted and gaps(side).all() for is_quoted, side in sides):
            return gaps(left) & gaps(right)
        name = _COMPARISONS[test]
        if not (isinstance(left, TextColumn) and isinstance(right, TextColumn)):
            return np.asarray(getattr(np, name)(left, right))
        if len(right.codes) == 1:
            return to_flags(getattr(pc, name)(left.values, right.values[right.codes[0]]))[
                left.codes
            ]
        texts = (
            side.values.take(np.resize(side.codes, len(right.codes))) for side in (left, right)
        )
        return to_flags(getattr(pc, name)(*texts))

    def _arithmetic(self, operator: type, left: Value, right: Value, active: Flags) -> Floats:
        if operator is ast.Sub and "date" in (_kind(left), _kind(right)):
            later, earlier = (
                np.asarray(self._convert("date", side), DATETIME) for side in (left, right)
            )
            return np.asarray((later - earlier) / np.timedelta64(1, "D"))
        numbers = [np.asarray(self._convert("number", side)) for side in (left, right)]
        return self._finite(getattr(np, _ARITHMETIC[operator]), numbers, active)

    def _finite(
        self, call: Callable[..., Value], numbers: list[np.ndarray], active: Flags
    ) -> Floats:
        """Apply a numeric function, and report the active rows where it gives no finite result."""
        with np.errstate(all="ignore"):
            result = np.asarray(call(*numbers))
        known = ~gaps(numbers[0]) & ~gaps(numbers[-1])
        undefined = active & known & ~np.isfinite(result)
        if undefined.any():
            self._context.refuse(
                self.columns,
                self._frame.index[undefined],
                quoted(self._expression.text, 80),
                "gives no finite value",
                "Look for a division by zero, or a log or root out of range; drop those rows "
                "first, or guard it with where(condition, value, otherwise).",
            )
        return np.where(known & np.isfinite(result), result, np.nan)

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self._context.key}: {quoted(self._expression.text, 80)} {problem}")
