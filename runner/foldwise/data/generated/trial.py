"""A made-up trial of a drug against relapse, whose true hazard ratios are known."""

from __future__ import annotations

from foldwise.core.lazy import np, pd

DRUG, PER_YEAR, STAGES = 0.6, 1.03, {"I": 1.0, "II": 1.8, "III": 3.5}
"""The hazard ratios of the drug, of a year of age, and of each stage. `sex` has no effect."""


def generate(patients: int = 600) -> pd.DataFrame:
    """Each patient is followed for two to four years, unless they relapse or drop out."""
    random = np.random.RandomState(0)
    is_treated, age = random.permutation(patients) % 2 == 1, random.normal(60, 10, patients).round()
    stage = random.choice(list(STAGES), patients, p=[0.4, 0.35, 0.25])
    hazards = DRUG**is_treated * PER_YEAR ** (age - 60) * np.vectorize(STAGES.get)(stage)
    relapse = 55 * (random.exponential(size=patients) / hazards) ** (1 / 1.3)
    followed = np.minimum(random.uniform(24, 48, patients), random.exponential(200, patients))
    return pd.DataFrame(
        {
            "arm": np.where(is_treated, "drug", "control"),
            "age": age,
            "sex": random.choice(["female", "male"], patients),
            "stage": stage,
            "months": np.minimum(relapse, followed).round(1),
            "status": np.where(relapse <= followed, "relapsed", "censored"),
        }
    )
