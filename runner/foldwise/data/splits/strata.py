"""Stratified folds, identical to those that scikit-learn draws."""

from __future__ import annotations

from foldwise.core.arrays import Integers, Rows
from foldwise.core.folds import Fold
from foldwise.core.lazy import np, pd


def stratified_folds(
    rows: Rows, strata: Integers, count: int, seed: int | None, repeats: int = 1
) -> list[Fold]:
    """The folds of `StratifiedKFold` and `RepeatedStratifiedKFold`. No seed means no shuffle."""
    random, codes = np.random.RandomState(seed), pd.factorize(strata[rows])[0]
    sizes = np.bincount(codes)
    folds = []
    for repeat in range(repeats):
        numbers = np.empty(len(rows), np.intp)
        for code, stop in enumerate(sizes.cumsum()):
            # The rows are assigned to the folds in turn, one class after another.
            own = np.sort(np.arange(stop - sizes[code], stop) % count)
            numbers[codes == code] = own if seed is None else random.permutation(own)
        folds += [Fold(rows[numbers == number], rows, repeat) for number in range(count)]
    return folds


def stratified_test_rows(strata: Integers, tested: int, seed: int) -> Rows:
    """The test rows of `train_test_split` with `stratify`."""
    random, sizes = np.random.RandomState(seed), np.bincount(strata)
    trained = _apportion(sizes, len(strata) - tested, random)
    parts = [
        np.flatnonzero(strata == code)[random.permutation(size)[trained[code] :]]
        for code, size in enumerate(sizes)
    ]
    return np.sort(np.concatenate(parts))


def stratified_group_folds(
    rows: Rows, strata: Integers, groups: Integers, count: int, seed: int
) -> list[Fold]:
    """The folds of `StratifiedGroupKFold`, or none if a class has fewer rows than `count`."""
    from sklearn.model_selection import StratifiedGroupKFold

    if np.unique(strata[rows], return_counts=True)[1].min() < count:
        return []
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    folds = [Fold(rows[test], rows) for _, test in splitter.split(rows, strata[rows], groups[rows])]
    return folds if all(len(fold.test) for fold in folds) else []


def _apportion(sizes: Integers, total: int, random: np.random.RandomState) -> Integers:
    """Divide `total` among the classes by the largest remainder method, with random tie-breaks."""
    exact = sizes / sizes.sum() * total
    parts = np.floor(exact).astype(np.intp)
    remainders = exact - parts
    for remainder in np.unique(remainders)[::-1]:
        if not (lacking := total - parts.sum()):
            break
        tied = np.flatnonzero(remainders == remainder)
        parts[random.choice(tied, min(len(tied), lacking), replace=False)] += 1
    return np.asarray(parts)
