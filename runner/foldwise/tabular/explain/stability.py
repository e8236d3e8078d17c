"""How often each feature was chosen across the outer folds."""

from collections import Counter
from collections.abc import Collection

from foldwise.core.arrays import Arrays
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import listed


def stability(features: tuple[str, ...], chosen: Collection[str], folds: list[Arrays]) -> Output:
    """Build stability.csv. `chosen` lists the saved model's features, and `folds` each fold's."""
    if not folds:
        return Output()
    times = Counter(name for fold in folds for name in fold["chosen"].tolist())
    table = {
        "feature": features,
        "folds": [times[name] for name in features],
        "share": [times[name] / len(folds) for name in features],
        "chosen": [name in chosen for name in features],
    }
    counts = listed((f"{name} {count}" for name, count in times.most_common()), most=12)
    summary = f"times chosen in {len(folds):,} outer folds: {counts or 'no feature, ever'}"
    return Output(
        {"stability": table},
        summary={"Stability": aggregate_line(summary)} if len(folds) > 1 else {},
    )
