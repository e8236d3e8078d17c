"""Whether the tests of `model=iv` hold when its instruments are weak, by simulation.

Run it alone as `python benchmarks/validity_weak_iv.py [TABLES]`.
"""

import sys
import zlib

import numpy as np
from validity import KINDS, described, share
from validity_iv import roles, simulated

from foldwise.core.parallel import single_threaded_blas
from foldwise.execution.study import compose_study

CASES = [
    ("independent", 300, {"strength": 0}),
    ("independent", 300, {"strength": 0.1}),
    ("independent", 300, {"strength": 0.2}),
    ("independent", 300, {"strength": 0.1, "instruments": 3}),
    ("independent", 300, {"strength": 0.4, "instruments": 3}),
    ("independent", 300, {"strength": 1.4, "instruments": 20}),
    ("independent", 300, {"strength": 0.1, "instruments": 3, "both": True}),
    ("unequal spread", 300, {"strength": 0.3, "instruments": 3}),
    ("weights", 300, {"strength": 0.1, "instruments": 3}),
    ("groups", 480, {"strength": 0.2, "instruments": 3}),
    ("serial", 300, {"strength": 0.1}),
    ("gaps", 300, {"strength": 0.1}),
    ("panel", 400, {"strength": 0.4}),
]
HEADINGS = (
    "Rows", "n", "Instruments", "Median F", "Called weak", "False positives", "Anderson-Rubin",
    "Over-identification",
)  # fmt: skip


def check_table(experiment, frame, seed):
    """For `z`, whose slope is 0: its F, whether it is called weak, and the three tests."""
    tables = described(experiment, frame, seed).tables
    line = list(tables["instruments"]["term"]).index("z")
    tests, sets = tables["instruments"], tables.get("anderson_rubin", {})
    t_test = tables["coefficients"]["p_value"][list(tables["coefficients"]["term"]).index("z")]
    ends = [(low, high) for term, low, high in zip(*sets.values(), strict=True) if term == "z"]
    is_held = any(low <= 0 <= high for low, high in ends) if ends else np.nan
    p_value = dict(zip(*tables["fit"].values(), strict=True)).get("overidentification_p_value")
    disagree = np.nan if p_value is None else p_value < 0.05
    return tests["f_statistic"][line], tests["is_weak"][line], t_test < 0.05, is_held, disagree


def main(tables=400):
    print("|", " | ".join(HEADINGS), "|\n|---" + "|--:" * (len(HEADINGS) - 1) + "|")
    for label, count, options in CASES:
        kind = KINDS[label]
        settings = f"dataset.target=y split=none {roles(**options)} {kind.settings}".split()
        [job] = compose_study(None, settings, has_data=True).jobs
        random = np.random.default_rng(zlib.crc32(f"{label} {options}".encode()))
        frames = (simulated(kind, count, random, **options)[0] for _ in range(tables))
        with single_threaded_blas():
            found = [check_table(job.experiment, frame, at) for at, frame in enumerate(frames)]
        strengths, *flags = np.array(found, float).T
        shares = ("" if np.isnan(value) else f"{value:.1%}" for value in map(share, flags))
        instruments = options.get("instruments", 1) + (both := options.get("both", False))
        cells = ["two endogenous" if both else label, count, instruments]
        cells += [f"{np.nanmedian(strengths):.1f}", *shares]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
