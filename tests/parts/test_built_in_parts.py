"""Every built-in part passes the checks that plugins get. A new part is tested by existing."""

import pytest

from foldwise import parts
from foldwise.config.building import build
from foldwise.core.registry import is_built_in
from foldwise.testing import checks_for
from foldwise.testing.samples import sample_for

BASES = (
    parts.TabularModel, parts.RatingsModel, parts.Ranker, parts.FeatureStep, parts.Selection,
    parts.Split, parts.Rule, parts.Metric, parts.Target,
)  # fmt: skip
# Settings that a part requires, that turn it on, or that make it quick.
SETTINGS = {
    parts.TabularModel: {
        "auto": {"effort": "quick"},
        **{name: {"folds": 2} for name in ("elastic_net", "lasso", "ridge")},
        "gradient_boosting": {"max_iter": 25, "min_samples_leaf": 5},
        "iv": {"endogenous": "b", "instruments": "kind"},
        "mixed": {"group": "kind"},
        "random_forest": {"n_estimators": 8},
        "sklearn": {"params": {"n_estimators": 8}},
    },
    parts.FeatureStep: {
        "functions": {"splines": "b"},
        "gap_flags": {"gap_flags": True},
        "grades": {"ordered": [{"column": "kind", "levels": list("pqrs")}]},
        "log1p": {"log1p": "b"},
        "products": {"degree": 2},
        "scale": {"scale": "standard"},
        "target_means": {"target_encode": "kind"},
        "terms": {"terms": ["b", "b:kind"]},
        "words": {"words": "kind"},
    },
    parts.Split: {
        "column": {"column": "kind"},
        "cutoff": {"column": "b"},
        "group": {"column": "kind", "folds": 4},
        "time": {"column": "b"},
    },
    parts.Rule: {
        "derive": {"column": "ratio", "expression": "a / b"},
        "drop": {"expression": "b > 8"},
        "drop_missing": {"columns": "a"},
        "fill": {"columns": "a", "value": "5"},
        "keep": {"expression": "b > 2"},
        "limit": {"columns": "b", "max_percentile": 90, "action": "clip"},
        "parse_date": {"columns": "day", "format": "%Y%m%d"},
        "parse_number": {"columns": "b"},
        "rename": {"columns": "b", "to": "size"},
        "replace": {"columns": "kind", "old": "p", "new": "q"},
    },
}
NUMBERS, RATINGS = sample_for("number"), sample_for("ratings")
DATED = NUMBERS.frame.assign(day=20200101 + NUMBERS.frame.index % 28)
GRADED = NUMBERS.frame.assign(y=(NUMBERS.frame["y"] // 4).clip(4, 6))
# The overrides and the table of a part that the plain samples do not suit.
EXPERIMENTS = {
    "cost": (["decision.costs={false_positive: 1, false_negative: 4}"],),
    "ordinal": (NUMBERS.overrides, GRADED),
    "parse_date": (NUMBERS.overrides, DATED),
    "pinball": (["model=quantile"],),
    "user_latest": (RATINGS.overrides, RATINGS.frame),
    "user_share": (RATINGS.overrides, RATINGS.frame),
}


def checks_of(base, kind):
    experiment = EXPERIMENTS.get(kind.name, ())
    if kind.name == "series":  # Its saved model forecasts later periods than those it tested.
        return [check for check in checks_for(kind) if "stored_model" not in check.name]
    if base is parts.Target:
        return checks_for(kind, ["model=quantile"] if kind.name == "quantile" else [])
    if settings := SETTINGS.get(base, {}).get(kind.name):
        named = {"name": kind.name, **settings} if base is not parts.FeatureStep else settings
        kind = build(kind, {kind.name: settings} if base is parts.Rule else named)
    return checks_for(kind, *experiment)


def marks_of(base, check):
    """A model's checks on amounts and on successes repeat those on numbers and on classes, and
    those of the lasso and ridge repeat the elastic net's."""
    variants = {"amount", "successes", "lasso", "ridge"}
    is_variant = base is parts.TabularModel and variants & {*str(check).split("-")}
    return [pytest.mark.slow] * bool(is_variant)


CHECKS = [
    pytest.param(check, id=f"{base.__name__}-{check}", marks=marks_of(base, check))
    for base in BASES
    for _, kind in sorted(base.options().items())
    if is_built_in(kind)
    for check in checks_of(base, kind)
]


@pytest.mark.parametrize("check", CHECKS)
def test_contract(check):
    check()
