"""Vega-Lite specs as plain dicts.

Fields have fixed names, and expressions are fixed text. A user's names and values appear only as
data, literal titles and tooltip labels, so none of them is ever parsed.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from foldwise.core.lazy import np
from foldwise.report.drawing.theme import PALETTE, TICK_LABEL
from foldwise.report.wording import shortened

Spec: TypeAlias = dict[str, Any]
"""Vega-Lite's JSON."""
Values: TypeAlias = Iterable[Any]
"""Numbers or text, in a list or an array."""

_LONG_COLUMN = 100
"""Columns longer than this are rounded once per distinct value, which is faster."""
# A finger scrolls the page, so only a mouse pans a chart.
_MOUSE_DRAG = "[pointerdown[event.pointerType === 'mouse'], window:pointerup] > window:pointermove!"
_WHOLE_TICKS: Spec = {"tickMinStep": 1, "labelExpr": f"datum.value % 1 ? '' : {TICK_LABEL}"}


def chart(
    *layers: Spec,
    tips: Mapping[str, str],
    height: int = 250,
    zoom: bool = False,
    labels: Sequence[str] = (),
) -> Spec:
    """Combine layers on shared axes. Returns an empty spec if there is no data to draw.

    Args:
        layers: From the bottom up. Empty ones are skipped.
        tips: The tooltip's label for each field.
        height: In pixels.
        zoom: Whether the reader can zoom and pan.
        labels: The text for the positions on an `ordinal` axis.
    """
    drawn = [dict(one) for one in layers if one]
    # Only reference lines and bands lack tooltips, and they are not worth drawing alone.
    if not any(one["mark"]["tooltip"] for one in drawn):
        return {}
    if zoom:
        # A plain wheel keeps scrolling the page. A pinch on a trackpad also sets ctrlKey.
        select = {"type": "interval", "zoom": "wheel![event.ctrlKey]", "translate": _MOUSE_DRAG}
        plotted = next(one for one in drawn if {"x", "y"} <= one["encoding"].keys())
        plotted["params"] = [{"name": "zoom", "select": select, "bind": "scales"}]
    for one in drawn:
        if one["encoding"].get("color", {}).get("field") == "series":
            shown = {"test": _is_picked("datum.series"), "value": one["mark"].get("opacity", 1)}
            one["encoding"] = one["encoding"] | {"opacity": {"condition": shown, "value": 0.05}}
    return {
        "layer": drawn,
        "height": height,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "usermeta": {"tips": {key: shortened(label) for key, label in tips.items()}, "zooms": zoom},
        "params": [{"name": "labels", "value": list(labels)}, {"name": "picked", "value": []}],
    }


def _is_picked(series: str) -> str:
    """A Vega expression for whether a series is shown. The page sets `picked` from the legend."""
    return f"!length(picked) || indexof(picked, {series}) >= 0"


def layer(mark: Spec, columns: Mapping[str, Values], **encoding: Spec) -> Spec:
    """Draw one mark per row of data. Returns an empty spec if there are no rows.

    Args:
        mark: A Vega-Lite mark definition.
        columns: The values of each field.
        encoding: The Vega-Lite encoding of each channel, such as `x` or `color`.
    """
    values = {name: _compact(column) for name, column in columns.items()}
    if not any(values.values()):
        return {}
    # Stored by column, the data takes a third of the space.
    return {
        "data": {"values": [values]},
        "transform": [{"flatten": list(values)}],
        "mark": {"tooltip": {"content": "data"}, **mark},
        "encoding": encoding,
    }


def quantitative(
    field: str, title: str | None = None, whole: bool = False, **scale: object
) -> Spec:
    """Encode a field on a numeric axis that is slightly wider than the data.

    Args:
        field: The field's name.
        title: The axis title. Only one of the layers that share an axis needs it.
        whole: Whether ticks are at whole numbers only.
        scale: Vega-Lite scale properties, such as `zero=True` or `type="log"`.
    """
    encoding: Spec = {"field": field, "type": "quantitative"}
    if title is None:
        return encoding
    axis = dict(_WHOLE_TICKS) if whole else {}
    if scale.get("type") == "log":
        axis["gridOpacity"] = {"condition": {"test": "datum.label", "value": 1}, "value": 0}
    if scale.get("type") == "symlog":
        axis = {"values": [0, *(10**power for power in range(1, 16))], "labelOverlap": "greedy"}
    if not scale.get("zero"):
        scale = {"nice": False, "padding": 8} | scale | ({} if "type" in scale else {"zero": False})
    return encoding | {"title": literal(title), "scale": scale, "axis": axis}


x_axis, y_axis = partial(quantitative, "x"), partial(quantitative, "y")


def ticked_for(axis: Spec, values: Values) -> Spec:
    """`axis`, with ticks at whole numbers only if it is linear and `values` are all whole."""
    numbers = np.asarray(values, float)
    if "type" in axis.get("scale", {}) or (numbers > np.floor(numbers)).any():
        return axis
    return axis | {"axis": axis.get("axis", {}) | _WHOLE_TICKS}


def literal(title: str) -> str:
    """Append a space to a title, or Vega would parse one such as `if` as an identifier."""
    return f"{shortened(title, 56)} "


def ordinal(field: str, count: int, **axis: object) -> Spec:
    """An axis of `count` labels. The field holds positions, so that equal labels stay apart."""
    plain = {"title": None, "ticks": False, "domain": False}
    return {
        "field": field,
        "type": "ordinal",
        "scale": {"domain": list(range(count))},
        "axis": plain | {"labelExpr": "labels[datum.value]"} | axis,
    }


def line_mark(**style: object) -> Spec:
    """The mark for a line. It has no tooltip, since a whole line has no single value."""
    return {"type": "line", "tooltip": None, **style}


def series_colour(names: Sequence[str], colours: Sequence[str] = PALETTE) -> Spec:
    """Colour by the field `series`, with a legend whose entries can be clicked."""
    scale = {"domain": list(names), "range": list(colours[: len(names)])}
    # For exports. The page works out how many entries fit to a line.
    across = max(1, 60 // (max(map(len, names)) + 4))
    faded = {"expr": f"{_is_picked('datum.value')} ? 1 : 0.35"}
    legend: Spec = {"title": None, "labelLimit": 0, "columns": across}
    legend |= {"symbolOpacity": faded, "labelOpacity": faded}
    encoding = {"field": "series", "type": "nominal", "scale": scale}
    return encoding | {"legend": legend if len(names) > 1 else None}


def scale_for(values: Sequence[float]) -> Spec:
    """A log scale if the values are positive and span a factor of 100, and else the default."""
    finite = [value for value in values if value is not None and math.isfinite(value)]
    return {"type": "log"} if finite and 0 < 100 * min(finite) <= max(finite) else {}


def _compact(column: Values) -> list[object]:
    """Convert to JSON values, keeping five significant digits beyond those common to all."""
    if isinstance(column, np.ndarray) and column.dtype == float and len(column) > _LONG_COLUMN:
        # Long columns repeat their values, and each is then rounded only once.
        distinct, places = np.unique(column, return_inverse=True)
        return list(np.array(_compact(distinct.tolist()), object)[places].tolist())
    values = column.tolist() if hasattr(column, "tolist") else list(column)
    if not (numbers := [v for v in values if isinstance(v, float)]):
        return values
    finite = list(filter(math.isfinite, numbers))
    low, high = min(finite, default=0.0), max(finite, default=0.0)
    shared = math.log10(max(high, -low) / (high - low) + 1) if high > low else 9
    digits = f".{5 + int(shared)}g"
    return [
        (float(format(v, digits)) if math.isfinite(v) else None) if isinstance(v, float) else v
        for v in values
    ]
