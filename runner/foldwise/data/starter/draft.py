"""Writing the first experiment file for a table."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from foldwise.config.building import dump
from foldwise.config.limits import Limits
from foldwise.core.errors import InputError
from foldwise.core.wording import listed
from foldwise.data.cleaned import Cleaned
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.cleaning.issues import inline_yaml, rule_line
from foldwise.data.dataset import Dataset
from foldwise.data.load import load_data, parse_file
from foldwise.data.outcomes import find_classes
from foldwise.data.sources.urls import is_url, redacted
from foldwise.data.starter.columns import coded_columns, columns_to_drop, many_levels, suited_splits
from foldwise.data.starter.counts import is_named_like_exposure, likely_exposure, looks_like_counts
from foldwise.data.starter.fixes import SuggestedFixes, suggest_fixes
from foldwise.data.starter.roles import with_roles

_NEXT_CHOICE = "Which items will each user choose next?"
_SPLIT_REASONS = {
    "time": "The rows are in order of {}, so each fold is tested on rows after its training.",
    "cutoff": "The latest rows by {} are tested on, so that nothing is learnt from the future.",
    "group": "Values of {} repeat, so each one's rows are kept on one side of the split.",
}


def draft_experiment(
    dataset: Dataset,
    data_dir: Path,
    limits: Limits,
    folder: Path,
    default_model: Callable[[Cleaned], str],
) -> str:
    """Draft the YAML of an experiment for this dataset. Its paths are relative to `folder`."""
    file = parse_file(dataset, Cleaning(), data_dir, limits)
    dataset = with_roles(dataset, file.raw)
    if dataset.target is None and dataset.user is None:
        raise InputError(
            "Say which column to predict with --target, or for a table of clicks add "
            f"dataset.user=COLUMN dataset.item=COLUMN. The file has: {listed(file.raw, 20)}."
        )
    fixes = suggest_fixes(file, dataset, data_dir, limits)
    data = load_data(
        fixes.dataset, fixes.cleaning, data_dir, limits, unused=(*fixes.left_out, *fixes.levels)
    )
    return "\n".join(_lines(data, _model(data, default_model), fixes, folder)) + "\n"


def _lines(data: Cleaned, model: str, fixes: SuggestedFixes, folder: Path) -> Iterator[str]:
    dataset = data.dataset
    splits = suited_splits(data)
    question = f"How well can {dataset.target} be predicted?"
    yield _comment(f"Read from {data.output.summary['Read']}.")
    yield f"question: {inline_yaml(question if dataset.target else _NEXT_CHOICE)}"
    yield "defaults:"
    yield f"  - model: {model}  # `foldwise list` shows the others"
    yield f"  - split: {next(iter(splits), 'kfold')}"
    yield "dataset:"
    yield from (f"  {key}: {inline_yaml(value)}" for key, value in _stated(dataset, folder).items())
    yield from (f"  {_comment(reason)}" for reason in fixes.missing_reasons)
    for finding in data.output.findings:
        if finding.kind == "assumed_encoding":
            yield f"  {_comment('CHECK: ' + finding.message)}"
    if model == "logistic":
        yield f"  {_classes_line(data)}"
    if model == "glm" and dataset.exposure is None:
        yield from _counts_lines(data)
    if fixes.rules:
        yield from ("cleaning:", "  rules:  # in order; each is a line of the ledger")
    for rules, reason in fixes.rules:
        yield f"    {_comment(reason)}"
        yield from (f"    {rule_line(rule)}" for rule in rules)
    if dataset.user is not None:
        yield from _split_section(data, splits) if splits else ()
    else:
        yield from (*_features_section(data, splits, fixes), *_split_section(data, splits))
        yield f"sweep:  # to run just one, add model={model} or model=auto"
        yield f"  - model={model},auto"


def _model(data: Cleaned, default_model: Callable[[Cleaned], str]) -> str:
    dataset = data.dataset
    if dataset.user is not None:
        return "auto_ranker" if dataset.target is None else "blend"
    model = default_model(data)
    return "glm" if model == "ols" and looks_like_counts(data.frame[dataset.target]) else model


def _classes_line(data: Cleaned) -> str:
    classes = list(find_classes(data).counts)
    if len(classes) > 2 or data.dataset.positive is not None:
        return _comment(f"The target has {len(classes):,} classes: {listed(classes)}.")
    return f"positive: {inline_yaml(str(classes[1]))}  # the class to detect, of two"


def _counts_lines(data: Cleaned) -> Iterator[str]:
    """Yield the exposure lines of the `dataset` section, and then the `model` section."""
    counts, exposure = data.frame[data.dataset.target], likely_exposure(data)
    if exposure is not None:
        line, has_zeros = f"exposure: {inline_yaml(exposure)}", not data.frame[exposure].all()
        if is_named_like_exposure(exposure) and not has_zeros:
            yield f"  {line}  # CHECK: each count is modelled as a rate times this"
        else:
            rule = f" and the rule {rule_line({'keep': f'`{exposure}` > 0'})}" if has_zeros else ""
            advice = f"If it is the time or number at risk, add the next line{rule}"
            yield f"  {_comment(f'CHECK: the counts grow in step with {exposure}. {advice}')}"
            yield f"  {_comment(line)}"
    yield "model:"
    # Unequal exposures also inflate the variance, so overdispersion is judged only without them.
    is_overdispersed = exposure is None and counts.var() > 2 * counts.mean()
    family = "negative_binomial" if is_overdispersed else "poisson"
    yield f"  family: {family}  # the target looks like counts; if it is not, use gaussian"


def _features_section(data: Cleaned, splits: dict[str, str], fixes: SuggestedFixes) -> list[str]:
    drops, lines = columns_to_drop(data) | fixes.left_out, []
    if codes := [name for name in coded_columns(data) if name not in {*drops, *splits.values()}]:
        lines += ["  # CHECK: these numbers are named like codes, so each value is a level."]
    lines += [f"  {_comment(reason)}" for reason in fixes.levels.values()]
    if levels := [*codes, *fixes.levels]:
        lines += [f"  categorical: {inline_yaml(levels)}"]
    if many := [
        name for name in many_levels(data) if name not in {*drops, *levels, *splits.values()}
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
    """Return the dataset's settings that differ from their defaults."""
    defaults = {setting.name: setting.default for setting in fields(Dataset)}
    stated = {k: v for k, v in dump(dataset).items() if getattr(dataset, k) != defaults[k]}
    for key in {"path", "test_path"} & stated.keys():
        path = stated[key]
        stated[key] = redacted(path) if is_url(path) else _relative_if_near(folder, path)
    return stated


def _relative_if_near(folder: Path, path: str) -> str:
    """Make a path relative to `folder`, if they are close enough to be moved together."""
    with suppress(ValueError):  # On Windows there is no way from one drive to another.
        relative = Path(os.path.relpath(path, folder))
        if relative.parts.count("..") < 2:
            return relative.as_posix()
    return path
