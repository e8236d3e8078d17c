"""`ordinal`, `quantile` and `mixed`, beside R's polr, rq and lmer.

They need `Rscript` with the packages MASS, quantreg, lme4 and data.table.
"""

import numpy as np
import pandas as pd
from harness import HERE, Result, agree, benchmark, best_of, timed, timed_run

ROWS, FEATURES, GROUPS = 30_000, 10, 3000
TERMS = [f"x{number}" for number in range(FEATURES)]
SETTINGS = (
    f"features.terms=[{','.join(TERMS)}]",
    "split=column",
    "split.column=fold",
    "output.report=false",
)
MIXED = "model=mixed", "dataset.target=score", "model.group=school"
CASES = {
    "polr": ("`ordinal` with five classes", ["model=ordinal", "dataset.target=grade"]),
    "rq": ("`quantile`", ["model=quantile", "dataset.target=score"]),
    "lmer": (f"`mixed` with {GROUPS:,} intercepts", MIXED),
    "lmer with slopes": (f"`mixed` with {GROUPS:,} slopes too", [*MIXED, "model.slopes=[x0]"]),
}


def write_pupils(path):
    """Pupils' scores, with an intercept and a slope for each school, and cut into five grades."""
    random = np.random.default_rng(0)
    X, school = random.normal(size=(ROWS, FEATURES)).round(4), random.integers(GROUPS, size=ROWS)
    intercepts, slopes = random.normal(size=(2, GROUPS))[:, school]
    score = X @ np.linspace(0.1, 1, FEATURES) + intercepts + 0.5 * slopes * X[:, 0]
    score = (score + random.logistic(size=ROWS)).round(4)
    grade, fold = np.digitize(score, [-3, -1, 1, 3]), np.arange(ROWS) % 5
    frame = pd.DataFrame(X, columns=TERMS)
    frame.assign(score=score, grade=grade, school=school, fold=fold).to_csv(path, index=False)


@benchmark
def beside_r(scratch):
    write_pupils(path := scratch / "pupils.csv")
    for name, (label, own) in CASES.items():
        ours, run = timed_run(scratch, f"dataset.path={path}", *SETTINGS, *own, times=2)
        script = "Rscript", HERE / "peers" / "other_regressions.R", path, name
        theirs = best_of(2, lambda script=script: timed(*script))
        agree(run.coefficients.set_index("term").loc[TERMS, "estimate"], theirs.answer, 1e-4)
        work = f"Five folds and a final fit of {label}, {ROWS:,} rows by {FEATURES} features"
        yield Result(work, f"R's {name.split()[0]}", ours.seconds, theirs.seconds, target=1)
