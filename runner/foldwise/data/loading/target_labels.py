"""Resolving the labels of a text target, in the training file, the test file and new rows alike."""

from __future__ import annotations

from dataclasses import asdict

from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import pd
from foldwise.core.messages import Finding
from foldwise.core.results import State
from foldwise.data.cleaning.ledger import Ledger
from foldwise.data.dataset import Dataset
from foldwise.data.loading.parsed_file import ParsedFile
from foldwise.data.values.class_labels import MOST_LABELS, ClassLabels, case_may_matter
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.text import TextColumn, quoted


def may_be_classes(column: pd.Series, dataset: Dataset) -> bool:
    """Whether the target `column` is text that the settings allow to be classes."""
    is_allowed = dataset.user is None and not dataset.trials and dataset.target_kind != "number"
    return is_allowed and column_kind(column) == "text"


def padded_codes(file: ParsedFile, dataset: Dataset) -> dict[str, str]:
    """Map each spelling of a target to its number, if the file writes some like `01`.

    The column holds the numbers, and its classes get the spellings unless a rule made new values.
    """
    if not file.spellings or column_kind(column := file.ledger.frame[dataset.target]) != "number":
        return {}
    longest = {int(text): text for text in sorted(file.spellings, key=len) if text.isdecimal()}
    codes = {longest[number]: str(number) for number in sorted(longest)}
    is_padded = any(spelling != number for spelling, number in codes.items())
    return codes if is_padded and column.dropna().isin(longest).all() else {}


def learn_labels(frame: pd.DataFrame, dataset: Dataset) -> State | None:
    """Find the classes of the training file's target, or return None if it has no text labels."""
    if dataset.target is None or not may_be_classes(frame[dataset.target], dataset):
        return None
    if len(counts := frame[dataset.target].value_counts()) > MOST_LABELS:
        return None
    labels = ClassLabels.learn(counts.to_dict(), dataset.not_missing, dataset.merge_labels)
    for label in counts.index:
        if (other := labels.resolve(label)) and case_may_matter(label, other, labels.classes):
            rule = {"replace": {"columns": [dataset.target], "old": [label], "new": other}}
            merge = Fix.adding("cleaning.rules", [rule])
            keep = Fix.setting("dataset.merge_labels", False)
            raise InputError(
                f"dataset.target: '{dataset.target}' has both '{label}' and '{other}'. If they "
                f"are two classes, use {keep}. If they are one, use {merge}.",
                keep,
                merge,
            )
    return asdict(labels)


def resolve_labels(ledger: Ledger, target: str | None, learnt: State | None) -> list[Finding]:
    """Respell the target's labels as the classes in `learnt`, and turn marks of a gap into gaps."""
    if learnt is None or target is None or target not in ledger.frame:
        return []
    labels, cells = ClassLabels(**learnt), TextColumn.of(ledger.frame[target])
    written, is_text = cells.values.to_pylist(), column_kind(ledger.frame[target]) == "text"
    resolved = [label and labels.resolve(label) for label in written]
    if resolved != written or not is_text:
        ledger.frame = ledger.frame.assign(**{target: pd.array(resolved, "str").take(cells.codes)})
    changed = {old: new for old, new in zip(written, resolved, strict=True) if old != new}
    findings = []
    if merged := [f"{quoted(old)} as {quoted(new)}" for old, new in changed.items() if new]:
        template = (
            "Other spellings of a class of '{target}' are merged with it: {merged}. If they are "
            "different classes, use {fix}."
        )
        fix = Fix.setting("dataset.merge_labels", False)
        findings.append(Finding("merged_labels", template, target=target, merged=merged, fix=fix))
    if marks := [old for old, new in changed.items() if new is None]:
        template = (
            "Rows whose '{target}' is {marks} are left out, since that marks a missing label. If "
            "it is a class, use {fix}."
        )
        fix = Fix.adding("dataset.not_missing", marks)
        findings.append(Finding("missing_labels", template, target=target, marks=marks, fix=fix))
    return findings
