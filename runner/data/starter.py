"""A first experiment file for a table: the rules, features and split that it seems to need."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

from runner.config.building import dump
from runner.config.limits import Limits
from runner.core.errors import InputError
from runner.core.lazy import pd
from runner.core.wording import listed
from runner.data.cleaned import Cleaned
from runner.data.cleaning.base import Cleaning
from runner.data.cleaning.issues import inline_yaml
from runner.data.columns import folded
from runner.data.dataset import Dataset
from runner.data.identifiers import (
    are_entities,
    has_repeating_levels,
    has_sentences,
    is_identifier,
    is_named_like_id,
    is_numeric_id,
    numbers_rows,
)
from runner.data.load import load_data, parse_file
from runner.data.loading.mending import Mended, mend
from runner.data.loading.parsed_file import ParsedFile
from runner.data.outcomes import class_counts, default_model_name, suited_family
from runner.data.sources.urls import is_url, redacted
from runner.data.values.kinds import column_kind

_USER = re.compile(r"(user|customer|reviewer|rater|member|reader|viewer|u(?=id))[ _-]?(id|name)?")
_ITEM = re.compile(
    r"(item|movie|film|product|book|song|track|joke|game|anime|business|i(?=id))"
    r"[ _-]?(id)?|isbn|asin"
)
_RATING = re.compile(r".*(rating|stars)|score|overall")
_COUNT = re.compile(
    r"(.*[ _-]|play|click|view)?count|(play|click|view|visit|purchase|listen)s|quantity|qty|weight"
)
_ENTITY = re.compile(r"subject|patient|participant|person|customer|user|student|household|player")
_CODE = re.compile(r"(.*[\W_])?(state|county|region|district|zip|type|category)|.*(code|subclass)")
_EXPOSURE = re.compile(r".*(exposure|holders|population|at[ _-]?risk|person[ _-]?years).*|expo")
_LEAST_GROUPS = 10
_MANY_LEVELS = 200
_SPLIT_REASONS = {
    "time": "The rows are in order of {}, so each fold is tested on rows after its training.",
    "group": "Values of {} repeat, so each one's rows are kept on one side of the split.",
}


def draft_experiment(dataset: Dataset, data_dir: Path, limits: Limits, folder: Path) -> str:
    """The YAML of an experiment for this dataset, to be saved in `folder`."""
    file = parse_file(dataset, Cleaning(), data_dir, limits)
    dataset = _with_clicks(_with_ratings(dataset, file), file.raw)
    if dataset.target is None and dataset.user is None:
        raise InputError(
            "Say which column to predict with --target, or for a table of clicks add "
            f"dataset.user=COLUMN dataset.item=COLUMN. The file has: {listed(file.raw, 20)}."
        )
    mended = mend(file, dataset, data_dir, limits)
    data = load_data(
        mended.dataset, mended.cleaning, data_dir, limits, unused=(*mended.left_out, *mended.levels)
    )
    dataset, ratings = data.dataset, dataset.user is not None
    splits = {} if ratings else _splits(data)
    question = f"How well can {dataset.target} be predicted?"
    model = "blend" if ratings else default_model_name(data)
    if dataset.target is None:
        question, model = "Which items will each user choose next?", "auto_ranker"
    lines = [
        _comment(f"Read from {data.output.summary['Read']}."),
        f"question: {inline_yaml(question)}",
        "defaults:",
        f"  - model: {model}  # `foldwise list` shows the others",
        f"  - split: {next(iter(splits), 'kfold')}",
        "dataset:",
        *(f"  {key}: {inline_yaml(value)}" for key, value in _stated(dataset, folder).items()),
    ]
    lines += [] if ratings else [f"  {line}" for line in _target_lines(data, model)]
    lines += [f"  {_comment(reason)}" for reason in mended.missing_reasons]
    lines += [
        f"  {_comment('CHECK: ' + f.message)}"
        for f in data.output.findings
        if f.kind == "assumed_encoding"
    ]
    if mended.rules:
        lines += ["cleaning:", "  rules:  # in order; each is a line of the ledger"]
        for rules, reason in mended.rules:
            lines += [
                f"    {_comment(reason)}",
                *(f"    - {inline_yaml(rule)[1:-1]}" for rule in rules),
            ]
    if not ratings:
        lines += [*_features_section(data, splits, mended), *_split_section(data, splits)]
        lines += [
            f"sweep:  # to run just one, add model={model} or model=auto",
            f"  - model={model},auto",
        ]
    return "\n".join(lines) + "\n"


def _target_lines(data: Cleaned, model: str) -> list[str]:
    """The positive class of two, or advice if the target looks like counts."""
    dataset, column = data.dataset, data.frame[data.dataset.target]
    if model == "logistic":
        classes = list(class_counts(column, dataset))
        if len(classes) > 2 or dataset.positive is not None:
            return [_comment(f"The target has {len(classes):,} classes: {listed(classes)}.")]
        return [f"positive: {inline_yaml(str(classes[1]))}  # the class to detect, of two"]
    # Whole amounts, such as prices, have no values near 0.
    if model != "ols" or suited_family(column) != "poisson" or column.min() > 1:
        return []
    mean, variance = column.mean(), column.var()
    if column.median() > mean and column.min() > 0:  # As ratings and grades are.
        return []
    exposure = _named(_EXPOSURE, data.frame.drop(columns=dataset.target).select_dtypes("number"))
    # Unequal exposures spread the counts too, so their spread says nothing of the family.
    family = "negative_binomial" if variance > 2 * mean and not exposure else "poisson"
    advice = f"The target looks like counts. Try: model=glm model.family={family}"
    return [_comment(advice + (f" 'dataset.exposure={exposure}'" if exposure else ""))]


def _features_section(data: Cleaned, splits: dict[str, str], mended: Mended) -> list[str]:
    drops, lines = _drops(data) | mended.left_out, []
    if codes := [name for name in _codes(data) if name not in {*drops, *splits.values()}]:
        lines += ["  # CHECK: these numbers are named like codes, so each value is a level."]
    lines += [f"  {_comment(reason)}" for reason in mended.levels.values()]
    if levels := [*codes, *mended.levels]:
        lines += [f"  categorical: {inline_yaml(levels)}"]
    if many := [
        name for name in _many_levels(data) if name not in {*drops, *levels, *splits.values()}
    ]:
        lines += [f"  target_encode: {inline_yaml(many)}  # too many levels for a term each"]
    # The chosen split leaves its own column out of the features.
    drops.pop(next(iter(splits.values()), ""), None)
    if drops:
        lines += ["  drop:"]
        lines += [f"    - {inline_yaml(name)}  {_comment(why)}" for name, why in drops.items()]
    return ["features:", *lines] if lines else []


def _split_section(data: Cleaned, splits: dict[str, str]) -> list[str]:
    if not splits:
        dates = data.frame.select_dtypes("datetime").columns
        advice = "To test on later rows than are learnt from"
        return [_comment(f"{advice}: split=time 'split.column={name}'") for name in dates[:1]]
    (split, column), *others = splits.items()
    reason = _SPLIT_REASONS[split].format(column)
    lines = ["split:", f"  {_comment(reason)}", f"  column: {inline_yaml(column)}"]
    return lines + [_comment(f"Also worth a run: split={s} 'split.column={c}'") for s, c in others]


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)


def _stated(dataset: Dataset, folder: Path) -> dict[str, object]:
    """The settings that differ from their defaults."""
    defaults = {setting.name: setting.default for setting in fields(Dataset)}
    stated = {k: v for k, v in dump(dataset).items() if getattr(dataset, k) != defaults[k]}
    for key in {"path", "test_path"} & stated.keys():
        path = stated[key]
        stated[key] = redacted(path) if is_url(path) else _seen_from(folder, path)
    return stated


def _seen_from(folder: Path, path: str) -> str:
    """Relative if the two are near enough to be moved together."""
    with suppress(ValueError):  # On Windows there is no way from one drive to another.
        relative = Path(os.path.relpath(path, folder))
        if relative.parts.count("..") < 2:
            return relative.as_posix()
    return path


def _with_ratings(dataset: Dataset, file: ParsedFile) -> Dataset:
    """Name the user, item and rating if the table is plainly one of ratings."""
    frame = file.raw
    names = list(frame.columns)

    user, item = _named(_USER, frame), _named(_ITEM, frame)
    target = dataset.target or _named(_RATING, frame)
    # What is rated goes by many names, such as placeID, but it is the one other id.
    ids = [
        name
        for name in names
        if is_named_like_id(name) and name != user and not frame[name].is_unique
    ]
    if item is None and len(ids) == 1 and _RATING.fullmatch(folded(target or "")):
        item = ids[0]
    if names[:3] == ["column_1", "column_2", "column_3"] and len(names) <= 4:
        pairs = frame.iloc[:, :2].select_dtypes("number")
        if target in (None, "column_3") and not (pairs % 1 > 0).any(axis=None):
            user, item, target = names[:3]
    if (
        dataset.user
        or not (user and item and target)
        or folded(target) in map(folded, (user, item))
    ):
        return dataset
    few_columns = len(names) <= 4 or _RATING.fullmatch(folded(target))
    repeat = all(1 < frame[name].nunique() <= len(frame) / 1.2 for name in (user, item))
    if few_columns and repeat and frame.duplicated([user, item]).mean() < 0.1:
        return replace(dataset, user=user, item=item, target=target)
    return dataset


def _with_clicks(dataset: Dataset, frame: pd.DataFrame) -> Dataset:
    """Name the user, the item and any count if the table has no target and is one of choices."""
    user, item = dataset.user or _named(_USER, frame), dataset.item or _named(_ITEM, frame)
    if list(frame.columns) == ["column_1", "column_2"] and not dataset.user:
        user, item = frame.columns
    if dataset.target or not (user and item) or (_named(_RATING, frame) and not dataset.user):
        return dataset
    if not dataset.user and (frame[user].is_unique or frame[item].is_unique):
        return dataset
    numbers = frame.select_dtypes("number")
    weight = dataset.weight or _named(_COUNT, numbers.loc[:, (numbers > 0).all()])
    return replace(dataset, user=user, item=item, weight=weight)


def _named(pattern: re.Pattern[str], frame: pd.DataFrame) -> str | None:
    return next((name for name in frame.columns if pattern.fullmatch(folded(name))), None)


def _features(data: Cleaned) -> dict[str, pd.Series]:
    declared = data.dataset.roles.values()
    return {name: column for name, column in data.frame.items() if name not in declared}


def _drops(data: Cleaned) -> dict[str, str]:
    """The columns to leave out, and why."""
    features, drops = _features(data), {}
    for name, column in features.items():
        kind = column_kind(column)
        if column.nunique(dropna=False) == 1:
            drops[name] = "the same in every row"
        elif name in data.row_names or (
            kind == "number" and numbers_rows(name, column.to_numpy(), column.index.to_numpy())
        ):
            drops[name] = "a row number or id"
        elif kind == "number" and (share := column.isna().mean()) > 0.5:
            drops[name] = f"{share:.0%} gaps"
        elif folded(name) == "fold":
            drops[name] = f"a split; to test by it, set split=column 'split.column={name}'"
        elif _only_identifies(column):
            drops[name] = "an identifier"
    # With nothing else to fit, a lone counter is the trend that the user is after.
    return {} if len(drops) == len(features) else drops


def _only_identifies(column: pd.Series) -> bool:
    if column_kind(column) != "text":
        return is_numeric_id(column) and is_identifier(column)
    return is_identifier(column) and not (has_sentences(column) or has_repeating_levels(column))


def _many_levels(data: Cleaned) -> list[str]:
    """The columns of text that a run would otherwise give hundreds of terms."""
    return [
        name
        for name, column in _features(data).items()
        if column_kind(column) == "text"
        and column.nunique() > _MANY_LEVELS
        and not is_identifier(column)
    ]


def _codes(data: Cleaned) -> list[str]:
    """The columns of whole numbers that seem to stand for kinds, not amounts."""
    return [
        name
        for name, column in _features(data).items()
        if column_kind(column) == "number"
        and _CODE.fullmatch(folded(name))
        and 2 < column.nunique() <= min(_MANY_LEVELS, len(column) / 10)
        and not (column % 1).any()
    ]


def _splits(data: Cleaned) -> dict[str, str]:
    """The splits that the rows call for, best first, each with its column."""
    times, groups, target = [], [], data.frame[data.dataset.target]
    target = pd.factorize(target)[0] if column_kind(target) == "text" else target.to_numpy()
    for name, column in data.frame.items():
        if name in (
            data.dataset.target,
            data.dataset.weight,
            data.dataset.exposure,
            *data.row_names,
        ):
            continue
        kind, distinct = column_kind(column), column.nunique()
        if distinct < _LEAST_GROUPS or column.hasnans or data.held_out is not None:
            continue
        if kind == "date":
            instants = data.instants.get(name, column)
            if instants.is_monotonic_increasing or instants.is_monotonic_decreasing:
                times.append(name)
        elif distinct < 0.98 * len(column):
            named = is_named_like_id(name) or _ENTITY.fullmatch(folded(name))
            names_rows = kind == "text" and is_identifier(column) and distinct > len(column) / 2
            if named or (names_rows and are_entities(pd.factorize(column)[0], target)):
                groups.append(name)
    return {split: names[0] for split, names in (("time", times), ("group", groups)) if names}
