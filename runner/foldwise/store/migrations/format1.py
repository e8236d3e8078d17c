"""The upgrade from format 1, which release 0.1 wrote, to format 2."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import combinations_with_replacement

from foldwise.core.lazy import pa
from foldwise.core.results import State
from foldwise.store.migrations.base import Migration

_METRICS = ("rmse", "mse", "mae", "r2", "explained_variance", "mape", "mpe")
"""Every run had these metrics, so the manifest did not list them."""
_NEW_COLUMNS = {
    "metrics": {"lower": "float64", "upper": "float64"},
    "importances": {"lower": "float64", "upper": "float64"},
    "dropped": {"cause": "string"},
}
"""The columns that format 1 did not record, by table, with their types. They are left empty."""


class FromFormat1(Migration):
    changed_tables = (*_NEW_COLUMNS, "findings")

    def manifest(self, manifest: State) -> State:
        config, metrics = manifest.get("config", {}), list(_METRICS)
        if manifest.get("kind") != "run":
            metrics.sort(key=lambda name: name != config.get("output", {}).get("rank_by"))
        added: State = {"metrics": metrics, "target": {"kind": "number"}}
        if manifest.get("task") == "regression":
            scale = [config["features"]["target_transform"], config["dataset"]["weight"]]
            added |= {"task": "tabular", "fitted_scale": scale}
        return manifest | added

    def config(self, config: State) -> State:
        added: dict[str, State] = {}
        if "features" in config:
            added["features"] = {"unseen": "reference", "target_estimate": "median"}
        if config.get("model", {}).get("name") == "elastic_net":
            added["model"] = {"scale_target": False}
        if config.get("ranking", {}).get("name") == "top_n":
            added["ranking"] = {"by": "rating"}
        return config | {section: config[section] | keys for section, keys in added.items()}

    def table(self, name: str, table: pa.Table) -> pa.Table:
        for column, column_type in _NEW_COLUMNS.get(name, {}).items():
            table = table.append_column(column, pa.nulls(len(table), column_type))
        if name == "findings":
            return table.append_column("fields", pa.array(["{}"] * len(table), "string"))
        return table

    def cleaning(self, state: State) -> State:
        return state | {
            "layout": state["layout"] | {"table": None, "query": None},
            # The model was trained on values that were read this way, so new rows must be too.
            "conventions": [*state["conventions"], "utc", "no comma lists"],
            "not_missing": [],
            "styles": {},
            "ticks": [],
            "ranges": None,
        }

    def model(self, state: State, manifest: State) -> State:
        if manifest["task"] == "ratings":
            rest = {key: value for key, value in state.items() if key != "errors"}
            return rest | {"interval": _conformal(state), "ranker": None, "by_rating": True}
        return state | {
            "encoding": _encoding(state["encoding"]),
            "interval": _intervals(state["interval"]),
            "log_shift": 0,
            "background": None,
        }


def _conformal(state: State) -> State:
    """A conformal interval of constant width, from the absolute test errors."""
    return {"errors": state["errors"], "factors": [], "centres": [0.0], "design_effect": 1.0}


def _intervals(interval: State) -> State:
    """Format 1 stored only the interval in use, where format 2 has a place for both kinds."""
    kind, fields = interval["kind"], {k: v for k, v in interval.items() if k != "kind"}
    return {
        "kind": kind,
        "exact": fields if kind == "exact" else None,
        "conformal": _conformal(fields) if kind == "conformal" else None,
        "floor": None,
    }


def _encoding(encoding: State) -> State:
    """Format 1 had one entry for each input, where format 2 has a chain of transforms."""
    inputs = encoding["inputs"]
    names = [entry["name"] for entry in inputs]
    ranges = {entry["name"]: entry["range"] for entry in inputs if "levels" not in entry}
    transforms = [transform for entry in inputs for transform in _transforms(entry)]
    transforms += _products(list(ranges), set(names), encoding["degree"], encoding["interactions"])
    kept = {key: encoding[key] for key in ("columns", "date_parts", "target_transform")}
    return kept | {"inputs": names, "ranges": ranges, "transforms": transforms}


def _transforms(entry: State) -> Iterator[State]:
    """The transforms of one input."""
    column = {"column": entry["name"]}
    if "levels" in entry:
        # The levels' shares were not stored, so a new level cannot be given their average.
        yield {"kind": "known_levels_only", **column, "levels": entry["levels"]}
        return
    yield {"kind": "fill", **column, "value": entry["fill"]}
    if entry["log1p"]:
        yield {"kind": "log1p", **column}
    yield {"kind": "rescale", **column, "centre": entry["centre"], "spread": entry["spread"]}


def _products(numbers: list[str], taken: set[str], most: int, mixed: bool) -> Iterator[State]:
    """The polynomial terms up to degree `most`, in the order of the model's coefficients.

    `taken` holds the names already in use. Without `mixed`, there are only powers of one column.
    """
    for degree in range(2, most + 1):
        combinations = combinations_with_replacement(numbers, degree)
        for factors in combinations if mixed else ((name,) * degree for name in numbers):
            powers = dict(Counter(factors))
            name = ":".join(n if power == 1 else f"{n}^{power}" for n, power in powers.items())
            while name in taken:
                name += "'"
            taken.add(name)
            yield {"kind": "product", "column": name, "powers": powers}
