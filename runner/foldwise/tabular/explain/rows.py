"""The table of `foldwise explain`: each new row's prediction as a sum of contributions."""

from __future__ import annotations

from functools import partial

from foldwise.core.arrays import Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.explain.contributions import (
    linear_contributions,
    shapley_contributions,
    term_groups,
)
from foldwise.tabular.explain.scale import additive_estimates
from foldwise.tabular.features.columns import Input, Levels
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.saved import SavedTabular

START = "(starting value)"


def explained_rows(saved: SavedTabular, frame: pd.DataFrame, unread: list[int]) -> pd.DataFrame:
    """Build the table of contributions. Rows listed in `unread` get NaN.

    `attrs["scale"]` says in words what a row's contributions add up to.
    """
    inputs, usable, encoded, exposure, _ = saved.encode(frame)
    sets, groups = term_groups(saved.encoder, saved.positions)
    labels = saved.target.labels or [""]
    labels = labels if len(labels) > 2 else labels[-1:]
    parts = np.full((len(frame), len(sets) + 1, len(labels)), np.nan)
    if saved.background is None:
        raise InputError(
            "This run is from an earlier release, which stored nothing to compare a row with. Run "
            "the experiment again."
        )
    if usable.size:
        found = contributions(saved.model, saved.background, encoded, groups)
        parts[usable] = found[..., : len(labels)]  # Of several columns, the first is `predicted`.
    parts[:, 0] += saved.log_shift
    blank = np.full(len(frame), None)
    names = [START, *map(":".join, sets)]
    values = [
        blank,
        *(
            input_texts(inputs[own[0]]) if len(own) == 1 and own[0] in inputs else blank
            for own in sets
        ),
    ]
    scale = saved.model.link if saved.target_transform == "none" else saved.target_transform
    if exposure is not None and scale == "log":
        with np.errstate(divide="ignore", invalid="ignore"):
            parts = np.hstack([parts, np.log(exposure)[:, None, None]])
        names, values = [*names, *saved.target.further_columns], [*values, input_texts(exposure)]
    elif exposure is not None and scale == "identity":
        parts *= exposure[:, None, None]
    parts[unread] = np.nan
    rows, classes, features = np.indices((len(frame), len(labels), len(names))).reshape(3, -1)
    table = pd.DataFrame(
        {
            "row": rows + 1,
            "feature": pd.array(names, "str").take(features),
            "value": pd.array(np.array(values, object)[features, rows], "str"),
            "contribution": parts[rows, features, classes],
        }
    )
    if saved.target.labels:
        table["class"] = pd.array(labels, "str").take(classes)
    table.attrs["scale"] = _scale_words(scale, len(labels), bool(saved.target.labels))
    return table


def contributions(
    model: FittedModel, typical: Floats, rows: EncodedRows, groups: Integers
) -> Floats:
    """The Shapley values of `rows` against the `typical` ones: rows by groups by outputs."""
    estimate = partial(additive_estimates, model)
    if (coefficients := model.linear_coefficients) is None:
        # The background is stored as terms alone, so its codes are read from them once.
        columns = tuple(
            column._replace(codes=typical[:, column.positions].argmax(axis=1))
            for column in rows.categorical
        )
        return shapley_contributions(estimate, rows, EncodedRows(typical, columns), groups)
    parts = linear_contributions(coefficients, rows.X, typical[0], groups)
    # An unseen level is predicted by averaging on the response scale, not the link scale. The
    # difference from the linear sum is credited to that level's column.
    firsts = np.array([column.positions[0] for column in rows.categorical], np.intp)
    is_new = rows.is_unseen()
    if (new := np.flatnonzero(is_new.any(axis=1))).size:
        gaps = estimate(rows[new]) - parts[new].sum(axis=1)
        if gaps.shape[1] > 1:  # A constant added to every class's score changes nothing.
            gaps -= gaps.mean(axis=1, keepdims=True)
        shares = is_new[new] / is_new[new].sum(axis=1, keepdims=True)
        np.add.at(parts, (new[:, None], groups[firsts] + 1), shares[..., None] * gaps[:, None])
    return parts


def input_texts(column: Input) -> np.ndarray:
    """Each value of an input as text, or None for a gap."""
    if isinstance(column, Levels):
        return np.array(column.labels, object)[column.codes]
    texts = pd.Series(column).astype("str").str.removesuffix(".0")
    return np.asarray(texts.to_numpy(object, na_value=None))


def _scale_words(scale: str, outputs: int, has_classes: bool) -> str:
    estimate = "the class's probability" if has_classes else "the prediction"
    if scale == "identity":
        return estimate
    if outputs > 1:
        return "the class's score, whose softmax over the classes is its probability"
    return f"the {scale} of {estimate}"
