"""Simulate tables with a known truth, and count how often the default tests get it wrong.

python benchmarks/validity.py [--tables N] [WORD ...]    only the cells that have all these words

Each table has a term `x` with an effect, and a term `z` with none, which correlates with `x`. A
cell passes if the 5% test of `z` rejects at most 8% of the time (10% with serial errors), and the
95% intervals of the two terms hold the truth 92% to 98% of the time. At least 90% of the tables
must get a test. Among so many cells a few miss by chance, so one that misses is run on to five
times as many tables, and judged on all of them.

To add cells, put a list `CELLS` in a file `validity_NAME.py` beside this one. A file that has a
function `main(tables)` in its place prints its own table.
"""

import argparse
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special, stats

from foldwise.core.context import Context
from foldwise.core.parallel import single_threaded_blas
from foldwise.data.cleaned import Cleaned
from foldwise.execution.study import compose_study
from foldwise.tabular.task import TabularTask

TRIALS = 12


class Rows(NamedTuple):
    """The terms of a table, and noise that is standard normal in every row, times `spread`."""

    x: np.ndarray
    z: np.ndarray
    noise: np.ndarray
    columns: dict = {}  # noqa: RUF012
    spread: np.ndarray | float = 1.0
    shift: np.ndarray | float = 0.0
    """What fixed effects add to the linear predictor."""


def correlated(first, second, noise, **others):
    return Rows(first, 0.5 * first + 0.75**0.5 * second, noise, **others)


def independent(random, count):
    return correlated(*random.normal(size=(3, count)))


def unequal_spread(random, count):
    """A fifth of the rows are treated, and have three times the noise."""
    x, z = random.normal(size=count), random.permutation(count) < count // 5
    return Rows(x + z, z * 1.0, random.normal(size=count), spread=(1 + 2 * z) / 1.6)


def weighted(random, count):
    weights = random.lognormal(0, 0.8, count)
    return independent(random, count)._replace(columns={"w": weights})


def skewed_weights(random, count):
    """A few rows carry much of the weight, and they are also the noisiest."""
    logs = random.normal(0, 1.3, count)
    rows = independent(random, count)
    return rows._replace(columns={"w": np.exp(logs)}, spread=np.exp(logs / 8))


def in_groups(random, codes, share):
    """Standard normal values, with this `share` of their variance common to each group."""
    common = random.normal(size=codes.max() + 1)[codes]
    return share**0.5 * common + (1 - share) ** 0.5 * random.normal(size=len(codes))


def grouped(random, count, size=12, treated=None):
    """Groups of unequal sizes, with `size` rows on average. `z` treats half of them by default."""
    groups = count // size
    codes = np.arange(groups).repeat(np.resize([6, 18, 10, 14], groups) * size // 12)
    z = (random.permutation(groups) < (treated or groups // 2))[codes] * 1.0
    x, noise = in_groups(random, codes, 0.3) + 0.5 * z, in_groups(random, codes, 0.3)
    return Rows(x, z, noise, {"g": codes * 1.0})


def unequal_groups(random, count):
    """The treated groups have three times the noise."""
    rows = grouped(random, count)
    return rows._replace(spread=(1 + 2 * rows.z) / 2.2)


def autoregressive(random, shape, correlation):
    shocks = random.normal(size=shape)
    shocks[..., 1:] *= (1 - correlation**2) ** 0.5
    return signal.lfilter([1], [1, -correlation], shocks)


def serial(random, count):
    return correlated(
        *autoregressive(random, (3, count), 0.7), columns={"t": np.arange(count) * 1.0}
    )


def panel(random, count, treated=None):
    """Units over ten years with persistent noise. `z` is a law that some adopt along the way."""
    units = count // 10
    unit, year = np.divmod(np.arange(units * 10), 10)
    x, noise = autoregressive(random, (2, units, 10), 0.8).reshape(2, -1)
    z = (unit < (treated or units // 2)) & (year >= random.integers(3, 8, units)[unit])
    shift = random.normal(size=units)[unit] + random.normal(size=10)[year]
    return Rows(x + shift, z * 1.0, noise, {"g": unit * 1.0, "year": 2000.0 + year}, shift=shift)


def series(random, count, length, shared):
    """Groups over `length` times. The share `shared` of the noise is common to all the groups, as
    the weather is, and so is most of `z`."""
    unit, time = np.divmod(np.arange(count), length)
    common = autoregressive(random, (2, length), 0.5)[:, time]
    x, z, noise = (in_groups(random, unit, 0.3) for _ in range(3))
    noise = shared**0.5 * common[0] + (1 - shared) ** 0.5 * noise
    return correlated(x, 0.9 * common[1] + 0.44 * z, noise, columns={"g": unit * 1.0, "t": time})


def with_gaps(random, frame):
    """`x` is missing in a quarter of the rows, more often where the target or `z` is high."""
    ranks = stats.rankdata(frame["y"]) / len(frame) - 0.5
    chances = special.expit(-1.3 + 3 * ranks + 0.5 * frame["z"])
    return frame.assign(x=frame["x"].mask(random.random(len(frame)) < chances))


def with_rare_level(random, frame):
    """Add a text column with no effect, one of whose levels has a single row."""
    return frame.assign(shop=np.append(random.choice(["a", "b"], len(frame) - 1), "c"))


class Kind(NamedTuple):
    """A kind of row: how to draw it, the settings that declare it, and the sizes of table."""

    draw: Callable
    settings: str = ""
    sizes: tuple[int, ...] = (60, 300)
    spoil: Callable | None = None
    effect: float = 3.5
    """The slope of `x` times the root of the number of rows."""


SERIES = "dataset.group=g dataset.time=t features.terms=[x,z]"
KINDS = {
    "independent": Kind(independent),
    "unequal spread": Kind(unequal_spread),
    "weights": Kind(weighted, "dataset.weight=w"),
    "skewed weights": Kind(skewed_weights, "dataset.weight=w", (300,), effect=8),
    "groups": Kind(grouped, "dataset.group=g", (96, 480), effect=5),
    "six groups": Kind(partial(grouped, size=36), "dataset.group=g", (216,), effect=9),
    "unequal groups": Kind(unequal_groups, "dataset.group=g", (144,), effect=5),
    "one treated group": Kind(partial(grouped, treated=1), "dataset.group=g", (96,), effect=5),
    "serial": Kind(serial, "dataset.time=t features.terms=[x,z]", effect=6),
    "gaps": Kind(independent, spoil=with_gaps, effect=5),
    "gaps in groups": Kind(grouped, "dataset.group=g", (96, 480), with_gaps, 7),
    "a rare level": Kind(independent, sizes=(100,), spoil=with_rare_level),
    "panel": Kind(panel, "model.absorb=[g,year]", (80, 400), effect=6),
    "series": Kind(partial(series, length=10, shared=0), SERIES, (300,), effect=6),
    "shared shocks": Kind(partial(series, length=40, shared=0.3), SERIES, (1200,), effect=12),
    "one treated": Kind(partial(panel, treated=1), "model.absorb=[g,year]", (80, 400), effect=6),
}


def uniform(rows):
    return special.ndtr(rows.noise)


def numbers(eta, rows):
    return eta + rows.shift + rows.spread * rows.noise


def heavy_tails(eta, rows):
    return eta + rows.spread * special.stdtrit(4, uniform(rows))


def two_classes(eta, rows):
    return (eta + special.logit(uniform(rows)) > 0.5) * 1.0


def ordered_classes(eta, rows):
    return np.digitize(eta + special.logit(uniform(rows)), [-1, 0, 1.5]) * 1.0


def three_classes(eta, rows):
    """The last class has the log odds `eta` against each of the others."""
    odds = np.exp(eta)
    return ((uniform(rows) * (2 + odds))[:, None] > [1, 2]).sum(axis=1) * 1.0


def successes(eta, rows):
    """Successes out of `TRIALS`, more spread than a binomial where `spread` is not constant."""
    chances, size = special.expit(eta), 8 / rows.spread**2
    if not np.ndim(rows.spread):
        return stats.binom.ppf(uniform(rows), TRIALS, chances)
    chances = special.betaincinv(size * chances, size * (1 - chances), uniform(rows))
    random = np.random.default_rng(zlib.crc32(rows.noise.tobytes()))
    return random.binomial(TRIALS, chances) * 1.0


def counts(eta, rows):
    """Negative binomial counts, whose overdispersion follows `spread`."""
    size = 4 / rows.spread**2
    return stats.nbinom.ppf(uniform(rows), size, size / (size + np.exp(1 + eta)))


def amounts(eta, rows):
    shape = 3 / rows.spread**2
    return np.exp(eta) * special.gammaincinv(shape, uniform(rows)) / shape


class Model(NamedTuple):
    """A model's settings, and how to draw a target for it from a linear predictor and noise."""

    settings: str
    target: Callable
    kinds: tuple[str, ...]
    scale: float = 1.0
    """The slope of `x` is multiplied by this, so that the models have similar power."""


GROUPED = "groups", "six groups", "one treated group"
UNWEIGHTED = "independent", *GROUPED, "serial", "gaps", "a rare level"
WITHOUT_SPREAD = *UNWEIGHTED, "weights", "skewed weights"
USUAL = *WITHOUT_SPREAD, "unequal spread"
MODELS = {
    "ols": Model("model=ols", numbers, tuple(KINDS)),
    "logistic": Model("model=logistic", two_classes, WITHOUT_SPREAD, 2),
    "multinomial": Model("model=logistic", three_classes, WITHOUT_SPREAD, 2),
    "binomial": Model("model=glm dataset.trials=n", successes, USUAL, 0.7),
    "poisson": Model("model=glm model.family=poisson", counts, USUAL, 0.7),
    "gamma": Model("model=glm model.family=gamma", amounts, USUAL, 0.6),
    "quantile": Model("model=quantile", numbers, USUAL, 1.3),
    "robust": Model("model=robust", heavy_tails, USUAL, 1.2),
    "ordinal": Model("model=ordinal", ordered_classes, UNWEIGHTED, 1.8),
    "mixed": Model(
        "model=mixed model.group=g", numbers, (*GROUPED, "unequal groups", "gaps in groups")
    ),
}


def simulated(model, kind, count, random):
    """Draw a table, and return it with the true slope of `x`."""
    rows, slope = kind.draw(random, count), model.scale * kind.effect / count**0.5
    y = model.target(slope * rows.x, rows)
    frame = pd.DataFrame({"x": rows.x, "z": rows.z, "y": y, **rows.columns})
    if model.target is successes:
        frame["n"] = float(TRIALS)
    return kind.spoil(random, frame) if kind.spoil else frame, slope


class Result(NamedTuple):
    """Shares of the tables: the first of all of them, and the others of those with a test."""

    tested: float
    false_positives: float
    power: float
    coverage: float


@dataclass(frozen=True)
class Cell:
    model: str
    kind: str
    rows: int
    settings: str
    """The overrides, apart from `dataset.target=y`."""
    draw: Callable
    """Given a generator, returns a table and the true value of `x` in the table of estimates."""
    has_no_test: bool = False
    """Whether no valid test of `z` exists, so that the cell passes only if none is given."""

    @property
    def name(self):
        return f"{self.model} {self.kind} {self.rows}"

    @property
    def overrides(self):
        return ["dataset.target=y", "split=none", *self.settings.split()]

    def run(self, tables):
        [job] = compose_study(None, self.overrides, has_data=True).jobs
        random, found = np.random.default_rng(zlib.crc32(self.name.encode())), []
        with single_threaded_blas():
            for seed in range(tables):
                frame, slope = self.draw(random)
                table = described(job.experiment, frame, seed).tables["coefficients"]
                # Of several classes, the last is the one with an effect.
                lines = {term: at for at, term in enumerate(table["term"])}
                found.append([outcome(table, lines.get(t), v) for t, v in (("x", slope), ("z", 0))])
        rejected, covered = np.array(found).T
        return Result(1 - np.isnan(rejected[1]).mean(), *map(share, (*rejected[::-1], covered)))

    def line(self, tables):
        """Run the cell, and return whether it passes with its line of the table."""
        if not self.passes(result := self.run(tables)):
            result = self.run(tables := 5 * tables)
        shares = ("" if np.isnan(value) else f"{value:.1%}" for value in result)
        verdict = "yes" if self.passes(result) else "no"
        cells = [self.model, self.kind, str(self.rows), str(tables), *shares, verdict]
        return self.passes(result), f"| {' | '.join(cells)} |"

    def passes(self, result):
        if self.has_no_test:
            return result.tested == 0 and not result.coverage < 0.92
        most = 0.1 if self.kind == "serial" else 0.08
        is_given = result.tested >= 0.9
        return is_given and result.false_positives <= most and 0.92 <= result.coverage <= 0.98


def described(experiment, frame, seed=0):
    """What a run stores about its saved model, without reading a file or scoring any folds."""
    data, recipe = Cleaned(frame, experiment.dataset), experiment.recipe
    task = TabularTask(data, recipe.target_of(data), experiment.limits, ())
    context = Context(seed)
    return task.fit(recipe, np.arange(len(frame)), context).inference(context)[0]


def outcome(table, line, truth):
    """Whether a test rejects 0 and whether its interval holds `truth`, or NaN for no test."""
    if line is None or np.isnan(table["p_value"][line]):
        return np.nan, np.nan
    return table["p_value"][line] < 0.05, table["lower"][line] <= truth <= table["upper"][line]


def share(flags):
    known = flags[~np.isnan(flags)]
    return known.mean() if known.size else np.nan


def cells_of(name, model):
    for label in model.kinds:
        kind = KINDS[label]
        for count in kind.sizes:
            settings, draw = (
                f"{model.settings} {kind.settings}",
                partial(simulated, model, kind, count),
            )
            yield Cell(name, label, count, settings, draw, has_no_test="one treated" in label)


CELLS = [cell for name, model in MODELS.items() for cell in cells_of(name, model)]
SELECTED = partial(simulated, MODELS["ols"], KINDS["independent"], 60)
CELLS.append(Cell("ols", "after a selection", 60, "model=ols selection=pvalue", SELECTED, True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", help="run only the cells that have all these words")
    parser.add_argument("--tables", type=int, default=400, help="how many tables to a cell")
    arguments = parser.parse_args()
    others = [import_module(p.stem) for p in sorted(Path(__file__).parent.glob("validity_*.py"))]
    cells = [*CELLS, *(cell for other in others for cell in getattr(other, "CELLS", ()))]
    print("| Model | Rows | n | Tables | Tested | False positives | Power | Coverage | Holds |")
    print("|---|---|--:|--:|--:|--:|--:|--:|---|")
    failed = 0
    for cell in cells:
        if all(word in cell.name.split() for word in arguments.words):
            passes, line = cell.line(arguments.tables)
            failed += not passes
            print(line, flush=True)
    for other in () if arguments.words else others:
        if not hasattr(other, "CELLS"):
            other.main(arguments.tables)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
