"""The base classes of rankers, the search for their `auto` settings, and the fitted ranker."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple

from foldwise.config.building import build, dump
from foldwise.config.settings import NonNegative
from foldwise.core.arrays import Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np, pd, sparse
from foldwise.core.parallel import in_threads, single_threaded_blas
from foldwise.core.results import Output, State, aggregate_line
from foldwise.core.wording import shown
from foldwise.ratings.inputs.feedback import Feedback
from foldwise.ratings.inputs.matrix import RatingCounts, RatingMatrix, SparseRows
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.ratings.lists.list_test import ListTest
from foldwise.ratings.models.base import Summand
from foldwise.ratings.models.inner_search import Attempt, line_search
from foldwise.targets.lists import Lists
from foldwise.task import Model

HISTORY, POPULARITY = "history", "popularity"
"""The names of the summands of a score."""

_POPULARITY_WEIGHTS = (0.0, 0.25, 1.0, 4.0, 1000.0)
"""The values that `popularity=auto` tries. The last one gives the most popular items."""
_MIN_GAIN = 0.005
"""A search stops when a step improves the score by less than this share."""
_SCORES_AT_ONCE = 5_000_000
"""How many scores one thread computes in a block, which bounds the memory."""
_INNER_RATINGS = 2_000_000
"""With more ratings than this, settings are tuned on a sample of the users."""
_INNER_USERS = 200, 3000
"""The fewest and the most users whose lists are scored while tuning."""
_INNER_SCORES_PER_RATING = 100
"""Sets that number of users, so that the cost of tuning follows the ratings, not the items."""

EntryThresholds = Callable[[Floats], Floats]
"""Takes the scores of the leading columns. Returns the score needed to enter each user's list."""


class ItemScorer:
    """Scores items from users' histories, which are rows of `Feedback.strengths`."""

    @property
    def width(self) -> int:
        """How many of the leading (most popular) columns it scores. The others score 0."""
        return 0

    def scores(
        self, histories: sparse.csr_array, count: int, thresholds: EntryThresholds | None = None
    ) -> Floats:
        """Return a matrix of scores, with a row per history and a column per item.

        Args:
            histories: Rows of `Feedback.strengths`.
            count: How many leading columns to score, at most `width`.
            thresholds: If given, trailing columns that cannot reach a user's list may be left out.
        """
        return np.zeros((histories.shape[0], 0))

    def linear_form(self, history: sparse.csr_array, column: int) -> tuple[Floats, Floats]:
        """Write one score as Σ_j amount_j · weight_j over the history, to explain it.

        Returns the amount of each entry of the history, and the weight of each scored column.

        Args:
            history: One row of `Feedback.strengths`.
            column: The item's column, below `width`.
        """
        raise NotImplementedError

    def state(self) -> State:
        """The arrays to store, from which `Ranker.restore_scorer` rebuilds it."""
        raise NotImplementedError


class Ranker(Model):
    """The settings of a model that learns which items a user will choose."""

    task = "clicks"
    target_kinds = ("lists",)
    first_guesses: ClassVar[dict[str, float]] = {}
    """For each setting that may be `auto`, where the search for it starts."""

    popularity: NonNegative | Literal["auto"] = "auto"
    """How much an item's popularity adds to its score. `auto` chooses it on an inner fold."""

    def for_shape(self, counts: RatingCounts) -> Ranker:
        """The ranker to fit to data with these `counts`. Only `auto_ranker` returns another one."""
        return self

    def fit_scorer(
        self, feedback: Feedback, start: ItemScorer | None, is_trial: bool, context: Context
    ) -> ItemScorer:
        """Fit the ranker. By now none of its settings is `auto`.

        Args:
            feedback: The training set.
            start: An earlier trial's fit, which may be used as a warm start.
            is_trial: Whether this is a trial of a search, for which a rough fit is enough.
            context: The seed and the number of threads.
        """
        raise NotImplementedError

    def restore_scorer(self, feedback: Feedback, state: State) -> ItemScorer:
        """Rebuild a fitted scorer.

        Args:
            feedback: The training set.
            state: What `ItemScorer.state` returned.
        """
        raise NotImplementedError

    def method(self, counts: RatingCounts) -> str:
        """A few words for the summary on how it is computed for data with these `counts`."""
        raise NotImplementedError

    def memory(self, counts: RatingCounts) -> float:
        """Estimate the peak bytes of one fit. The default allows for two sparse copies."""
        return 45 * counts.size

    def fit(self, training: TrainingRatings, target: Lists, context: Context) -> FittedRanker:
        """Choose the `auto` settings by nDCG on an inner fold, and then fit to all the rows."""
        # Choose by the shape of all the data, so that the folds test the method that is saved.
        chosen, start = _tuned(self.for_shape(training.ratings.counts), training, target, context)
        feedback = Feedback.of(training, target)
        scorer = chosen.fit_scorer(feedback, start, False, context)
        return FittedRanker(feedback, chosen, scorer, float(chosen.popularity))


class _Trial(NamedTuple):
    """Settings with no `auto` left, and their fit to the inner training set if there was one."""

    model: Ranker
    """The ranker's settings, with the values that were chosen for `auto`."""
    scorer: ItemScorer | None = None

    def with_setting(self, key: str, value: float) -> _Trial:
        change: State = {key: value}
        return self._replace(model=replace(self.model, **change))


def _tuned(model: Ranker, training: TrainingRatings, target: Lists, context: Context) -> _Trial:
    """Search for each `auto` setting in turn. Every trial is scored at each popularity weight."""
    weights = _POPULARITY_WEIGHTS if model.popularity == "auto" else (float(model.popularity),)
    guesses: State = {k: v for k, v in model.first_guesses.items() if getattr(model, k) == "auto"}
    best = _Trial(replace(model, popularity=weights[0], **guesses))
    if best.model == model:
        return best
    if not (inner := training.sample(_INNER_RATINGS, context.seed).inner_fold(context)):
        return best
    feedback, metric = Feedback.of(inner.training, target), target.metrics[0]
    users = _INNER_SCORES_PER_RATING * feedback.matrix.size // feedback.matrix.shape[1]
    inner_target = replace(target, users=int(np.clip(users, *_INNER_USERS)))
    test = ListTest.of(inner_target, *inner, context.seed)
    if not len(test.items):
        return best
    histories = feedback.strengths[test.users]

    def scored(trial: _Trial) -> tuple[float, _Trial]:
        scorer = trial.model.fit_scorer(feedback, trial.scorer, True, context)
        fitted = FittedRanker(feedback, trial.model, scorer)
        by_weight = fitted.lists_by_weight(histories, test.seen, target.n, 1, weights, context.jobs)
        losses = [metric.loss(metric.score(test.predictions(lists))) for lists in by_weight]
        weight = weights[np.argmin(losses)]
        return min(losses), _Trial(trial.model, scorer).with_setting("popularity", weight)

    def varied(key: str, value: float, start: _Trial) -> tuple[float, _Trial]:
        return scored(start.with_setting(key, value))

    loss, best = scored(best)
    for key, guess in guesses.items():
        first, min_gain = Attempt(guess, loss, best), _MIN_GAIN * abs(loss)
        value, loss, best = line_search(partial(varied, key), first, 3, min_gain)
        best = best.with_setting(key, value)
    return best


@dataclass(frozen=True)
class FittedRanker:
    """Orders items by their score plus weighted popularity. With no model, by popularity alone."""

    feedback: Feedback
    model: Ranker | None = None
    """With the settings that were chosen."""
    scorer: ItemScorer = field(default_factory=ItemScorer)
    weight: float = 0.0
    """The weight of popularity. It is multiplied by the history's total, as scores grow with
    that."""

    default_min_ratings = 1

    @property
    def nbytes(self) -> int:
        return 2 * self.feedback.matrix.nbytes + sum(a.nbytes for a in self.scorer.state().values())

    def lists(
        self, users: Integers, seen: sparse.csr_array, n: int, min_ratings: int, jobs: int
    ) -> Integers:
        # The popularity baseline needs no strengths, so skip computing them.
        histories = self.feedback.strengths[users] if self.model else seen
        [lists] = self.lists_by_weight(histories, seen, n, min_ratings, [self.weight], jobs)
        return np.asarray(lists)

    def lists_by_weight(
        self,
        histories: sparse.csr_array,
        seen: sparse.csr_array,
        n: int,
        min_ratings: int,
        weights: Sequence[float],
        jobs: int,
    ) -> Integers:
        """Make top-n lists for these histories, once for each of the popularity `weights`."""
        from foldwise.ratings.kernels.top_items import best_items

        items = self.feedback.matrix.by_popularity
        candidates = len(self.feedback.matrix.candidates(min_ratings))
        count, n = min(candidates, self.scorer.width), max(min(n, candidates), 1)
        step, totals = max(_SCORES_AT_ONCE // max(count, 1), 16), histories.sum(axis=1)

        def block(first: int) -> Integers:
            span = slice(first, first + step)
            excluded, factors = SparseRows.of(seen[span]), np.outer(weights, totals[span])

            def best(scores: Floats, columns: int) -> list[tuple[Integers, Floats]]:
                priors = self.feedback.popularity[:columns].astype(scores.dtype)
                return [
                    best_items(scores, priors, own, items, excluded, n)
                    for own in factors.astype(scores.dtype)
                ]

            def thresholds(leading: Floats) -> Floats:
                columns = leading.shape[1]
                last = np.array([values[:, -1] for _, values in best(leading, columns)])
                return np.asarray((last - factors * self.feedback.popularity[columns]).min(axis=0))

            scores = self.scorer.scores(histories[span], count, thresholds)
            return np.array([lists for lists, _ in best(scores, candidates)])

        with single_threaded_blas():
            return np.hstack(list(in_threads(block, range(0, max(len(totals), 1), step), jobs)))

    def scores(self, users: Integers, items: Integers) -> Floats:
        """The score of each pair, by which the item would be ordered in the user's list."""
        strengths, width = self.feedback.strengths, self.scorer.width
        columns = self.feedback.columns[items]
        found = self.weight * strengths.sum(axis=1)[users] * self.feedback.popularity[columns]
        # A user at a time, so that a score does not depend on the other rows.
        scored = np.flatnonzero(columns < width)
        for user, rows in pd.Series(scored).groupby(users[scored]):
            found[rows] += self.scorer.scores(strengths[[user]], width)[0, columns[rows]]
        return np.asarray(found)

    def summands(self, user: int, item: int) -> list[Summand]:
        found = self.history_summands(self.feedback.strengths[[user]], item)
        if self.feedback.threshold is None:
            return found
        ratings = dict(zip(*self.feedback.matrix.by_user.row(user), strict=True))
        return [summand._replace(rating=ratings.get(summand.item_index)) for summand in found]

    def history_summands(self, history: sparse.csr_array, item: int) -> list[Summand]:
        """Decompose an item's score for one history into additive parts, the largest first.

        Each item of the history is credited only with what it adds beyond a typical item. The
        remainder is credited to popularity.
        """
        feedback, column, width = self.feedback, self.feedback.columns[item], self.scorer.width
        by_popularity, found = self.weight * history.sum() * feedback.popularity[column], []
        if column < width:
            amounts, weights = self.scorer.linear_form(history, column)
            weights = np.pad(weights, (0, history.shape[1] - width))
            typical = weights @ feedback.popularity
            by_popularity += typical * amounts.sum()
            own = (amounts * (weights[history.indices] - typical)).tolist()
            items = feedback.matrix.by_popularity[history.indices].tolist()
            found = [Summand(HISTORY, a, item_index=i) for a, i in zip(own, items, strict=True)]
        found.append(Summand(POPULARITY, by_popularity))
        return sorted(found, key=lambda summand: -summand.amount)

    def describe(self) -> Output:
        """The method and the settings that it chose."""
        assert self.model is not None
        keys = *self.model.first_guesses, "popularity"
        settings = ", ".join(f"{key} {shown(getattr(self.model, key))}" for key in keys)
        method = self.model.method(self.feedback.matrix)
        return Output(
            summary={"Ranker": aggregate_line(f"{self.model.name}, {method}; {settings}")}
        )

    def state(self) -> State:
        scorer = self.scorer.state()
        return {"model": dump(self.model), "threshold": self.feedback.threshold, "scorer": scorer}

    @classmethod
    def restore(cls, matrix: RatingMatrix, state: State) -> FittedRanker:
        feedback = Feedback(matrix, state["threshold"])
        model = build(Ranker, state["model"], "model")
        scorer = model.restore_scorer(feedback, state["scorer"])
        return cls(feedback, model, scorer, float(model.popularity))
