"""Finding rows that are repeated measurements of one subject, with or without an id."""

from __future__ import annotations

import math
import re
from itertools import combinations
from typing import NamedTuple

from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats, Integers
from foldwise.core.columns import is_named_like_id, normalise_name
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.data.cleaned import Cleaned
from foldwise.data.copies import copied_rows, tied_pairs
from foldwise.data.identifiers import are_entities, has_repeating_levels, is_identifier
from foldwise.data.structure import group_numbers
from foldwise.data.values.kinds import column_kinds, number_columns

_SUBJECT_NAME = re.compile(r"(patient|subject|participant|person|respondent|customer)([ _]?name)?")
_MANY_VALUES = 10
"""A measurement ties in at most one in this many pairs of rows."""
_BEYOND_CHANCE = 20
"""Rows must tie this many times as often as they would if the columns were independent."""
_MOST_COLUMNS = 12
"""Only this many measurements are tried in pairs: those that tie most often in adjacent rows."""
_FEWEST_SUBJECTS = 10


class Subjects(NamedTuple):
    """Sets of rows that are too alike to be independent."""

    group: str | Columns
    """What `dataset.group` would be: an id, or the columns in which a subject's rows are equal."""
    numbers: Integers
    """Each row's subject, or -1 for a row that is known to have none."""
    are_copies: bool = False
    """Whether the rows of a subject are wholly equal."""

    @property
    def repeats(self) -> int:
        """How many rows follow an earlier row of their subject."""
        sizes = np.bincount(self.numbers + 1)[1:]
        return int(sizes.sum() - np.count_nonzero(sizes))

    @property
    def finding(self) -> Finding:
        """Tells the reader that the folds and the standard errors follow these subjects."""
        columns = [self.group] if isinstance(self.group, str) else list(self.group)
        what = "match an earlier row in {columns} and have a like target, as rows of one subject do"
        advice = "If new rows will be of the same subjects, set {fix}"
        fix = Fix.setting("split", "kfold")
        split = "split.find=true"
        if isinstance(self.group, str):
            what, split = "share their '{columns}' with an earlier row", "split.column={columns}"
        if self.are_copies:
            what = "are copies of earlier rows"
            advice = "If they were entered twice by mistake, drop them with {fix}"
            fix = Fix.adding("cleaning.rules", ["drop_duplicates"])
        template = (
            f"{{count}} of {{total}} rows {what}. The run kept such rows together, as with "
            f"split=group {split}, so its scores are those for new subjects. {advice}."
        )
        fields = {"count": self.repeats, "total": len(self.numbers), "columns": columns}
        return AggregateFinding("twins", template, harm=Harm.CRITICAL, fix=fix, **fields)


def find_subjects(data: Cleaned, ignored: Columns = ()) -> Subjects | None:
    """The grouping that explains the most repeated rows, if any does better than chance.

    The columns in `ignored`, such as those that already define the folds, are not examined.
    """
    if (key := (Subjects, ignored)) not in data.searches:
        data.searches[key] = _search(data, ignored)
    found: Subjects | None = data.searches[key]
    return found


def _search(data: Cleaned, ignored: Columns) -> Subjects | None:
    frame, dataset = data.frame, data.dataset
    if dataset.target is None or dataset.user is not None:
        return None
    kinds = column_kinds(frame)
    column = frame[dataset.target]
    is_text = kinds[dataset.target] == "text"
    target = pd.factorize(column)[0].astype(float) if is_text else column.to_numpy()
    if scale := dataset.trials or dataset.exposure:
        target = target / frame[scale].to_numpy()
    skipped = {dataset.target, dataset.weight, dataset.frequency, *ignored}
    found, compared = [], [dataset.target]
    for name in (name for name in kinds if name not in skipped):
        is_id = name == dataset.id or _names_subjects(frame[name], kinds[name])
        numbers = pd.factorize(frame[name])[0] if is_id else None
        if numbers is not None and are_entities(numbers, target):
            found.append(Subjects(name, numbers))
        # A fresh id on each copy of a row does not make the copies differ.
        if numbers is None or numbers.max() + 1 < len(numbers):
            compared.append(name)
    if dataset.frequency is not None:  # The rows of an expanded table are equal by design.
        return None
    if (copies := copied_rows(frame, compared)) is not None:
        found.append(Subjects(tuple(compared), copies, are_copies=True))
    best = max(found, key=lambda subjects: subjects.repeats, default=None)
    if best is not None and not best.are_copies:
        return best
    measured = [name for name in compared[1:] if name not in dataset.number_columns]
    if columns := _shared_measurements(frame, measured, target, is_text):
        alike = Subjects(columns, group_numbers(frame, columns))
        return best if best and alike.repeats < 1.5 * best.repeats else alike
    return best


def are_rare_levels(subjects: Subjects, data: Cleaned) -> bool:
    """Whether the `subjects` are the many levels of a text feature, such as places.

    Such a column is encoded by its target means, for new rows from the same places.
    """
    texts = (name for name, kind in column_kinds(data.frame).items() if kind == "text")
    columns = (data.frame[name] for name in texts if not _is_named_like_subject(name))
    return any(
        column.name != data.dataset.id
        and is_identifier(column)
        and has_repeating_levels(column)
        and np.array_equal(pd.factorize(column)[0], subjects.numbers)
        for column in columns
    )


def _is_named_like_subject(name: str) -> bool:
    return is_named_like_id(name) or bool(_SUBJECT_NAME.fullmatch(normalise_name(name)))


def _names_subjects(column: pd.Series, kind: str) -> bool:
    """Whether a column is named like an id, or is text that seldom repeats."""
    if _is_named_like_subject(str(column.name)):
        return True
    return kind == "text" and is_identifier(column.iloc[:200]) and is_identifier(column)


def _shared_measurements(
    frame: pd.DataFrame, names: list[str], target: Floats, is_text: bool
) -> Columns:
    """Numeric columns, such as age and height, whose joint values mark subjects. Else none."""
    # However long the table, a sample of this size has hundreds of pairs from the same subject.
    size = min(len(frame), max(2000, 30 * math.isqrt(len(frame))))
    rows = np.sort(np.random.default_rng(0).choice(len(frame), size, replace=False))
    numbers = number_columns(frame)
    ranks = _measurement_ranks({name: numbers[name][rows] for name in names if name in numbers})
    if (columns := _tied_beyond_chance(ranks)) is None:
        return ()
    subjects = group_numbers(frame.iloc[rows], columns)
    own = np.column_stack([ranks[name] for name in columns])
    if not _alike_beyond_neighbours(subjects, own, target[rows], is_text):
        return ()
    return () if _is_category(frame.iloc[rows], names, subjects) else columns


def _measurement_ranks(numbers: dict[str, Floats]) -> dict[str, Integers]:
    """Rank the columns that have many values and some ties, without those that restate another."""
    ranks: dict[str, Integers] = {}
    for name, values in numbers.items():
        ordered = np.sort(values)
        if (ordered[1:] == ordered[:-1]).sum() >= _FEWEST_SUBJECTS:
            # Gaps do not tie: rows that lack the same measurements have nothing else in common.
            own = np.unique(values, return_inverse=True, equal_nan=False)[1]
            if tied_pairs(own) * _MANY_VALUES <= math.comb(len(own), 2):
                ranks[name] = own
    by_runs = sorted(ranks, key=lambda name: -np.count_nonzero(np.diff(ranks[name]) == 0))
    kept: list[str] = []
    for name in by_runs[: 2 * _MOST_COLUMNS]:
        if all(abs(np.corrcoef(ranks[name], ranks[other])[0, 1]) < 0.99 for other in kept):
            kept.append(name)
    return {name: own for name, own in ranks.items() if name in kept[:_MOST_COLUMNS]}


def _tied_beyond_chance(ranks: dict[str, Integers]) -> Columns | None:
    """The fewest columns in which rows tie far more often than chance allows, found greedily."""
    if len(ranks) < 2:
        return None
    rows = len(next(iter(ranks.values())))
    pairs = math.comb(rows, 2)
    chances = {name: tied_pairs(own) / pairs for name, own in ranks.items()}

    def ties(columns: Columns) -> tuple[int, float]:
        """The pairs of rows that tie in all of `columns`, and how many would by chance."""
        joint = np.zeros(rows, np.uint64)
        for name in columns:
            joint = joint * np.uint64(1_000_003) + ranks[name].astype(np.uint64)
        return tied_pairs(joint), pairs * math.prod(chances[name] for name in columns)

    def is_derived(columns: Columns) -> bool:
        """Whether these ties are chance ones of other columns, as a BMI's of height and weight."""
        found = ties(columns)[0]
        fixed = [name for name in ranks if ties((*columns, name))[0] >= 0.7 * found]
        sources = (ties(some) for size in (2, 3) for some in combinations(fixed, size))
        return any(tied <= 1.3 * found and by_chance >= 0.4 * found for tied, by_chance in sources)

    candidates: list[Columns] = list(combinations(ranks, 2))
    while candidates:
        counts = {columns: ties(columns) for columns in candidates}
        # Only an excess that is both large and significant is followed up.
        excess = {c: n - e for c, (n, e) in counts.items() if n - e > _FEWEST_SUBJECTS + 5 * e**0.5}
        if not excess:
            return None
        # Of the sets that keep most of the excess, the one with the fewest ties by chance.
        most = max(excess.values())
        best = min((c for c in excess if excess[c] >= 0.7 * most), key=lambda c: counts[c][1])
        if counts[best][0] >= _BEYOND_CHANCE * counts[best][1]:
            return None if is_derived(best) else best
        candidates = [(*best, name) for name in ranks if name not in best]
    return None


def _alike_beyond_neighbours(
    subjects: Integers, ranks: Integers, target: Floats, is_text: bool
) -> bool:
    """Whether targets are much closer within a subject than between the most similar subjects.

    Otherwise the columns merely predict the target, and knowing a subject gives nothing away.
    """
    order = np.argsort(subjects, kind="stable")
    _, starts, sizes = np.unique(subjects[order], return_index=True, return_counts=True)
    firsts, repeated = order[starts], np.flatnonzero(sizes > 1)[:500]
    if len(repeated) < _FEWEST_SUBJECTS:
        return False
    points = ranks[firsts] / ranks.max(axis=0)
    distances = (points**2).sum(axis=1) - 2 * points[repeated] @ points.T
    distances[np.arange(len(repeated)), repeated] = np.inf
    values = target if is_text else pd.Series(target).rank().to_numpy()
    own, last = values[firsts[repeated]], values[order[starts + sizes - 1][repeated]]
    neighbours = values[firsts[distances.argmin(axis=1)]]
    within, between = ((own != v) * 1.0 if is_text else (own - v) ** 2 for v in (last, neighbours))
    gains = between - within
    is_significant = gains.mean() > 2 * gains.std() / math.sqrt(len(gains))
    return bool(is_significant and within.mean() < 0.7 * between.mean())


def _is_category(frame: pd.DataFrame, names: list[str], subjects: Integers) -> bool:
    """Whether these are a few large sets that a text column names, such as products or towns.

    New rows are then expected to be of the same ones.
    """
    count = int(subjects.max()) + 1
    texts = (pd.factorize(frame[name])[0] for name in names if frame[name].dtype.kind not in "fM")
    return count**2 < len(frame) and any(
        codes.max() + 1 >= count and len(np.unique(codes * count + subjects)) == codes.max() + 1
        for codes in texts
    )
