"""The colours, fonts and tick labels that all charts share."""

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8a94a0")
BLUE, ORANGE, *_, GREY = PALETTE
INK, PALE = "#1c2530", "#c3ccd5"

TICK_LABEL = (
    "datum.label === '' ? '' : abs(datum.value) >= 1e4 && abs(datum.value) < 1e15"
    " ? replace(format(datum.value, '.12~s'), 'G', 'B')"
    " : format(datum.value, datum.value && abs(datum.value) < 1e-4 ? '.6~e' : '.12~g')"
)
"""A Vega expression that writes large ticks as `12k` or `3B`, and tiny ones as `1e-5`."""
_DATE_LABEL = (
    "utcFormat(datum.value, utchours(datum.value) || utcminutes(datum.value) ? '%H:%M'"
    " : utcdate(datum.value) > 1 ? '%-d %b %Y' : utcmonth(datum.value) ? '%b %Y' : '%Y')"
)
"""A Vega expression that writes a tick as a time, day, month or year, whichever it needs."""
_TEXT = {"labelColor": "#4b5866", "labelFontSize": 11, "titleColor": INK, "titleFontSize": 12}
THEME = {
    "font": "Helvetica Neue, Arial, sans-serif",
    "background": "white",
    "padding": {"left": 2, "top": 2, "bottom": 2, "right": 10},
    # Vega-Lite would build each mark's description as an expression around the axis titles.
    "aria": False,
    "view": {"stroke": None},
    "axis": _TEXT
    | {"titleFontWeight": 400, "titlePadding": 7, "gridColor": "#edf0f3"}
    | {"domainColor": PALE, "tickColor": PALE, "tickSize": 4},
    "axisQuantitative": {"labelExpr": TICK_LABEL, "labelSeparation": 8},
    # A label near an end is aligned inward, where centred it would stick out of the chart.
    "axisX": {"labelFlush": 7, "labelPadding": 5},
    "axisXDiscrete": {"labelFlush": False},
    "axisXQuantitative": {"tickCount": {"expr": "ceil(width / 90) + 1"}},
    "axisTemporal": {"labelExpr": _DATE_LABEL, "labelSeparation": 8},
    "axisYDiscrete": {"labelLimit": 0, "labelPadding": 6},
    "legend": _TEXT | {"orient": "top", "offset": 8, "columnPadding": 14},
    "title": {"anchor": "start", "fontSize": 12, "subtitleColor": "#4b5866"},
    "mark": {"color": BLUE},
    "line": {"strokeWidth": 1.8, "strokeJoin": "round"},
}
