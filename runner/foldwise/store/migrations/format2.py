"""The upgrade from format 2, which release 0.2 wrote, to format 3.

Format 3 stores facts that the report used to keep in its own code. The lists here describe what
release 0.2 wrote, so a new model, finding or summary line is never added to them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from foldwise.core.lazy import pa
from foldwise.core.results import State
from foldwise.store.migrations.base import Migration

_MODELS = {
    "als": "tastes learnt from who rated what",
    "auto": "several unlike models, averaged by how well each predicts",
    "auto_ranker": "the items that go with what the user chose",
    "bias": "the average rating, moved up or down for each user and item",
    "blend": "a mix of several rating models",
    "ease": "the items that go with what the user chose",
    "elastic_net": "a weighted sum of the features, with weak ones shrunk or dropped",
    "gam": "a smooth curve for each feature, added up",
    "glm": "a generalised linear model: a weighted sum of the features, for counts or amounts",
    "gradient_boosting": "many small decision trees, each correcting the ones before",
    "gradient_descent": "a weighted sum of the features, fitted step by step",
    "implicit_als": "tastes learnt from who chose what",
    "item_knn": "how the same user rated similar items",
    "lasso": "a weighted sum of the features, with weak ones dropped",
    "logistic": "logistic regression, in which each feature scales the odds of a class",
    "mean": "the same average for every row",
    "mixed": "a weighted sum of the features, with a shift for each group",
    "ols": "ordinary least squares, a weighted sum of the features",
    "ordinal": "one score for each row, cut into ordered classes",
    "quantile": "a weighted sum of the features that aims at a quantile, not the mean",
    "random_forest": "the average of many decision trees",
    "ridge": "a weighted sum of the features, with the weights held small",
    "robust": "a weighted sum of the features that gives wild rows less say",
    "sgd": "a weighted sum of the features, fitted step by step",
    "sklearn": "an estimator from outside foldwise",
    "user_knn": "how similar users rated the same item",
}
_AGGREGATE_FINDINGS = (
    "alpha_edge", "collapsed", "constant", "drift", "failed_jobs", "few_clusters", "leak",
    "loses_to_popular", "many_fallbacks", "more_terms_than_rows", "mostly_gaps",
    "no_better_than_baseline", "not_comparable", "not_converged", "not_proven", "optimistic_best",
    "optimistic_p_values", "overdispersion", "overfit", "reads_other_rows", "row_number",
    "search_edge", "search_precision", "singular_fit", "size_capped", "target_filter",
    "test_rows_dropped", "time_order", "twins", "uncentred_r2", "undefined_metric", "unranked",
    "untestable_levels",
)  # fmt: skip
_FINDINGS_ON_TERMS = ("aliased", "collinear", "separation")
"""These name terms, so they are aggregate only where their stored fields say which."""
_AGGREGATE_LINES = (
    "Absorbed", "Alpha", "Best of each size", "Calibration", "Catalogue", "Classes", "Clicks",
    "Cost", "Descent", "Family", "Features", "Fit", "Forward search", "Gaps", "Importances",
    "Intervals", "Left out", "Members", "Penalty", "Ranker", "Ranking", "Search", "Search alpha",
    "Search score", "Selected", "Selection", "Stability", "Standard errors", "Target scale",
    "Test score", "Threshold", "Trees", "Unseen levels", "Weights",
)  # fmt: skip
_NAMING_TERMS = {"coefficients": "term", "path_coefficients": "term", "importances": "feature"}
_DATE_PART = r"\.(?:year|quarter|month|weekday|hour)(?:=\d+)?"
_TERM_SYNTAX = rf"{_DATE_PART}|log1p|log|spline|[ \d^*:()[\]]"
"""What a term's name may hold beside the names of columns. Anything else was taken from cells."""


class FromFormat2(Migration):
    def manifest(self, manifest: State) -> State:
        config = manifest["config"]
        has_fields = "fields" in manifest.get("tables", {}).get("findings", {}).get("columns", {})
        length = config.get("ranking", {}).get("n")
        messages = {
            "aggregate_findings": [
                *_AGGREGATE_FINDINGS,
                *(_FINDINGS_ON_TERMS if has_fields else ()),
            ],
            "aggregate_lines": [
                *_AGGREGATE_LINES,
                f"Top {length}, model",
                f"Top {length}, popular",
            ],
        }
        model = config.get("model", {}).get("name")
        words = {"model": _MODELS.get(model, ""), "baseline": _baseline(manifest)}
        target = manifest.get("target", {})
        is_amount = target.get("kind") == "amount"
        words["link"] = "logit" if target.get("values") else "log" if is_amount else "identity"
        is_number = target.get("kind") in ("number", "amount", "quantile")
        facts: State = {
            "predicts_numbers": is_number,
            "memorises": model in ("auto", "random_forest"),
        }
        named = str(config.get("model", {}).get("estimator") or model)
        facts["model_name"] = named.partition("(")[0].rpartition(".")[2]
        return {"messages": messages, "words": words, **facts} | manifest

    def config(self, config: State) -> State:
        config = _with_textbook_errors(config)
        if "dataset" in config:
            # The present year was fixed, and each spelling of a label was a class of its own.
            added = {"this_year": 2027, "merge_labels": False, "naive_baseline": False}
            config = config | {"dataset": added | config["dataset"]}
        if config.get("search", {}).get("name") in ("random", "tpe"):
            config = config | {"search": {"model_first": False} | config["search"]}
        if "degree" in config.get("features", {}):  # Products were of raw columns.
            config = config | {"features": {"centre_products": False} | config["features"]}
        # The column of a time split was not a feature, unless `features` named it.
        split, features = config.get("split", {}), config.get("features")
        if features is None or split.get("name") not in ("time", "cutoff"):
            return config
        if features.get("include") is not None or features.get("terms") is not None:
            return config
        time, drop = split["column"], features.get("drop", [])
        lists = (value for key, value in features.items() if key != "date_parts")
        if any(isinstance(named, list) and time in named for named in lists):
            return config
        return config | {"features": features | {"drop": [*drop, time]}}

    def choices(self, config: State, manifest: State) -> State:
        """The positive class was the rarer, unless one was spelt like yes."""
        classes = manifest.get("target", {}).get("values", ())
        if len(classes) != 2:
            return config
        return config | {"dataset": config["dataset"] | {"positive": str(classes[1])}}

    def model(self, state: State, manifest: State) -> State:
        """All dates had the same parts, and estimates had no upper limit."""
        if (encoding := state.get("encoding")) is None:
            return state
        dates = [name for name, kind in encoding["columns"] if kind == "date"]
        parts = dict.fromkeys(dates, encoding["date_parts"])
        return state | {"encoding": encoding | {"date_parts": parts}, "ceiling": None}

    def cleaning(self, state: State) -> State:
        # The model was trained on values that were read this way, so new rows must be too.
        conventions = [*state["conventions"], "pyreadstat times", "truncated integers"]
        return state | {"conventions": conventions, "codebooks": {}, "class_labels": None}

    def line_keys(self, summary: Mapping[str, str]) -> dict[str, str]:
        keys = {"Fit": "fit", "Standard errors": "standard_errors"}
        if summary.get("Best of each size") == "proven":
            keys["Best of each size"] = "sizes_proven"
        return keys

    def terms(self, manifest: State, read: Callable[[str], pa.Table]) -> list[State]:
        """Format 2 has only the terms' names, so this parses them."""
        stored = manifest.get("tables", {})
        if "columns" not in stored:
            return []
        target = manifest["config"].get("dataset", {}).get("target")
        cleaned = (c["column"] for c in read("columns").to_pylist() if c["stage"] != "before")
        columns = dict.fromkeys(sorted((c for c in cleaned if c != target), key=len, reverse=True))
        known = re.compile("|".join([*map(re.escape, columns), _TERM_SYNTAX]))
        tables = (read(name)[key] for name, key in _NAMING_TERMS.items() if name in stored)
        terms = {
            term: None for names in tables for term in names.to_pylist() if term != "intercept"
        }
        return [
            {
                "term": term,
                "column": column,
                "input": term if term.startswith(f"{column}.") and "=" not in term else column,
                "level": level,
                "is_increasing": term in (column, f"log({column})"),
                "quotes_data": bool(known.sub("", term)),
            }
            for term in terms
            for column, level in _columns_and_levels(term, columns).items()
        ]


def _with_textbook_errors(config: State) -> State:
    """Standard errors were the textbook ones, and the coefficients were fitted to filled gaps."""
    model, split, features = (config.get(key, {}) for key in ("model", "split", "features"))
    if features.get("impute") == "auto" and features.get("terms") is None:
        config = config | {"features": features | {"impute": "median"}}
    if model.get("name") in ("mixed", "ordinal", "quantile", "robust"):
        return config | {"model": model | {"errors": "classic"}}
    if model.get("errors") != "auto":
        return config
    if split.get("name") == "group":
        return config | {"model": model | {"errors": "cluster", "cluster": [split["column"]]}}
    # A weighted likelihood had HC0, of which HC1 is the nearest that a key can say.
    is_robust = model.get("name") != "ols" and config.get("dataset", {}).get("weight")
    return config | {"model": model | {"errors": "hc1" if is_robust else "classic"}}


def _baseline(manifest: State) -> str:
    config = manifest["config"]
    if manifest.get("task") == "clicks":
        return "listing the most popular items"
    if manifest.get("task") == "ratings":
        return "guessing from each user's and item's average"
    if manifest.get("target", {}).get("values"):
        return "guessing by how common each class is"
    if config.get("dataset", {}).get("exposure"):
        return "always guessing the overall rate"
    if config.get("model", {}).get("quantile"):
        return "always guessing the same value"
    return "always guessing the average"


def _columns_and_levels(term: str, columns: dict[str, None]) -> dict[str, str | None]:
    """The columns that a term names, with any level. `columns` lists the longest first."""
    if term in columns:
        return {term: None}
    found: dict[str, str | None] = {}
    for factor in (part.partition("=") for part in term.split(":")):
        if factor[0] in columns:
            found[factor[0]] = factor[2] or None
    start, _, level = term.partition("=")
    if start not in columns:
        leading = (name for name in columns if term.startswith(name))
        start = next(leading, "") or next((name for name in columns if name in term), "")
        level = term.removeprefix(f"{start}=") if term.startswith(f"{start}=") else ""
    if not start:
        return found
    # A level may hold a colon itself, so the term is a product only if it names another column.
    return {start: None} | found if found.keys() - {start} else {start: level or None}
