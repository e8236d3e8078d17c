"""Reading Weka's ARFF format: dense or sparse rows, with or without weights.

No maintained library reads all of it. SciPy's reader lacks sparse rows and strings, and liac-arff
refuses tabs and weights, and truncates the fractions in an `integer` attribute.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO

from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding
from foldwise.core.wording import counted
from foldwise.data.formats.decoding import Utf8Blocks
from foldwise.data.formats.frames import read_frame
from foldwise.data.formats.raw_table import RawTable, ReadRequest

_WEIGHT = "row_weight"
"""The name of the column that holds the rows' weights."""
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]|[^\s,{}%'"][^\s,{}%]*""")
"""A quoted value, a comment, a brace, an unclosed quote, or a bare value."""
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    """One of Weka's type names, or `nominal`."""
    omitted: str
    """The value that a sparse row leaves out: zero, or the first level."""


def read_arff(stream: IO[bytes], name: str, request: ReadRequest) -> RawTable:
    """Read an ARFF file. A nominal attribute is text, even if its levels are numbers."""
    blocks = Utf8Blocks(stream, name, request)
    lines = _tokenised_lines(b"".join(blocks).decode())
    attributes: list[_Attribute] = []
    rows, weights, in_data = [], [], False
    for number, tokens in lines:
        try:
            if "'" in tokens or '"' in tokens:
                raise ValueError("a quote is not closed")
            if in_data:
                has_weight = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
                weights.append(float(tokens[-2]) if has_weight else 1.0)
                rows.append(_row(tokens[:-3] if has_weight else tokens, attributes))
                request.admit_table(8 * len(rows) * len(attributes), name)
            elif tokens[0].lower() == "@attribute":
                attributes.append(_attribute(tokens[1:]))
            else:
                in_data = tokens[0].lower() == "@data"
        except ValueError as error:
            raise InputError(f"Cannot read line {number:,} of {name}: {error}.") from None
    if not in_data:
        raise InputError(f"Cannot read the ARFF file {name}: it has no @data line.")
    truncates = "truncated integers" in request.inherited
    columns = [
        _column(cells, attribute, name, truncates)
        for attribute, cells in zip(attributes, zip(*rows, strict=True), strict=False)
    ]
    findings = []
    if present(request.hints, [_WEIGHT]) and not present([_WEIGHT], (a.name for a in attributes)):
        columns.append(pd.Series(weights, name=_WEIGHT))
    elif len(set(weights)) > 1:
        template = "{file} gives its rows weights, which are not used. To use them, add {fix}."
        fix = Fix.setting("dataset.weight", _WEIGHT)
        findings.append(AggregateFinding("unused_weights", template, file=name, fix=fix))
    frame = pd.concat(columns, axis=1) if columns else pd.DataFrame()
    return blocks.recorded_in(replace(read_frame(frame, name, request, "arff"), findings=findings))


def _tokenised_lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the tokens of each line that holds more than a comment."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield number, tokens


def _attribute(tokens: list[str]) -> _Attribute:
    """Parse what follows `@attribute`. A range or a date pattern after the type is ignored."""
    if len(tokens) < 2:
        raise ValueError("an attribute needs a name and a type")
    name, kind = _unquoted(tokens[0]), tokens[1].lower().partition("[")[0]
    if kind == "{" and tokens[-1] == "}":
        return _Attribute(name, "nominal", tokens[2])
    if kind not in (*_NUMERIC, "string", "date"):
        raise ValueError(f"the type of '{name}' must be numeric, nominal, string or date")
    return _Attribute(name, kind, "0" if kind in _NUMERIC else "?")


def _row(tokens: list[str], attributes: list[_Attribute]) -> list[str]:
    """Return a token for each attribute. A sparse row lists pairs of a position and a value."""
    if tokens[0] != "{":
        if len(tokens) != len(attributes):
            found, wanted = counted(len(tokens), "value"), counted(len(attributes), "attribute")
            raise ValueError(f"it has {found} for {wanted}")
        return tokens
    row, positions = [attribute.omitted for attribute in attributes], tokens[1:-1:2]
    is_valid = tokens[-1] == "}" and len(tokens) % 2 == 0 and all(map(str.isdecimal, positions))
    if not is_valid or max(map(int, positions), default=0) >= len(row):
        raise ValueError("a sparse row needs pairs of an attribute's position and its value")
    for position, value in zip(positions, tokens[2:-1:2], strict=True):
        row[int(position)] = value
    return row


def _column(
    tokens: tuple[str, ...], attribute: _Attribute, file: str, truncates: bool
) -> pd.Series:
    cells = [None if token == "?" else _unquoted(token) for token in tokens]
    if attribute.kind not in _NUMERIC:
        dtype = "category" if attribute.kind == "nominal" else "str"
        return pd.Series(cells, name=attribute.name, dtype=dtype)
    try:
        numbers = np.array(cells, float)
    except ValueError as error:
        raise InputError(f"Cannot read '{attribute.name}' in {file}: {error}.") from None
    if attribute.kind == "integer" and (np.abs(numbers) >= 2**53).any():
        return pd.Series(cells, name=attribute.name, dtype="str")  # Long ids would lose digits.
    is_truncated = truncates and attribute.kind == "integer"
    return pd.Series(np.trunc(numbers) if is_truncated else numbers, name=attribute.name)


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
