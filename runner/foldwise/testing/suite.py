"""Which checks each kind of part gets, and on what data."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from foldwise.config.building import dump
from foldwise.config.documents import Document
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.registry import is_built_in
from foldwise.data.cleaning.base import Rule
from foldwise.data.splits.base import Split
from foldwise.execution.code.references import plugin_path
from foldwise.metrics.base import Metric
from foldwise.ratings.models.base import RatingsModel
from foldwise.ratings.rankers.base import Ranker
from foldwise.report.blocks import Section
from foldwise.store.folder import Folder
from foldwise.tabular.features.steps.base import FeatureStep
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.selection.base import Selection
from foldwise.targets.base import Target
from foldwise.task import Model
from foldwise.testing import metrics, pipelines, sections, splits
from foldwise.testing.case import Case, ContractError
from foldwise.testing.samples import Sample, sample_for

_OF_ANY_FIT: list[Callable[[Case], None]] = [
    pipelines.inputs_are_untouched,
    pipelines.same_seed_gives_same_result,
    pipelines.nothing_is_learnt_from_test_targets,
    pipelines.stored_model_predicts_the_same,
]
_ROW_BY_ROW = [*_OF_ANY_FIT, pipelines.rows_are_predicted_independently]
_CHECKS: dict[type, list[Callable[[Case], None]]] = {
    TabularModel: [
        *_ROW_BY_ROW,
        pipelines.weights_are_used_or_refused,
        pipelines.sparse_designs_are_accepted,
        pipelines.default_space_can_be_searched,
    ],
    RatingsModel: [*_ROW_BY_ROW, pipelines.default_space_can_be_searched],
    # A list is scored on all of a user's test rows together.
    Ranker: _OF_ANY_FIT,
    FeatureStep: _ROW_BY_ROW,
    Selection: [*_ROW_BY_ROW, pipelines.sparse_designs_are_accepted],
    Rule: _OF_ANY_FIT,
    Target: [pipelines.target_is_consistent, *_OF_ANY_FIT],
    Metric: [
        metrics.metric_is_described,
        metrics.inputs_are_untouched,
        metrics.folds_are_scored_separately,
        metrics.a_weight_counts_as_repeated_rows,
        metrics.influence_matches_the_score,
    ],
    Split: [
        splits.inputs_are_untouched,
        splits.same_seed_gives_same_result,
        splits.folds_divide_their_rows,
        splits.inner_folds_avoid_the_test_rows,
    ],
}
_SECTION_CHECKS = [
    sections.something_is_drawn,
    sections.same_folder_gives_same_blocks,
    sections.rows_can_be_withheld,
]


@dataclass(frozen=True, repr=False)
class Check:
    """One check of one part. Calling it raises ContractError if the part fails."""

    name: str
    function: Callable[[], None]

    def __call__(self) -> None:
        self.function()

    def __repr__(self) -> str:
        return self.name


def check_part(
    part: object, overrides: Sequence[str] = (), data: pd.DataFrame | Folder | None = None
) -> None:
    """Run every check that applies to a part, and raise one ContractError that lists the failures.

    An exception from the part's own code is not caught.

    Args:
        part: A class or instance derived from a base in `foldwise.parts`, or a `Section`. A class
            is checked with its default settings.
        overrides: Further settings of the experiment, as on the command line.
        data: A table to use in place of the generated sample. `overrides` must then set
            `dataset.target`. For a section, it may also be a finished run.
    """
    failures = []
    for check in checks_for(part, overrides, data):
        try:
            check()
        except ContractError as error:
            failures.append(f"{check.name}: {error}")
    if failures:
        raise ContractError("\n".join(failures))


def checks_for(
    part: object, overrides: Sequence[str] = (), data: pd.DataFrame | Folder | None = None
) -> list[Check]:
    """The checks of `check_part` one by one, not yet run, as for `pytest.mark.parametrize`."""
    if isinstance(part, Section):
        return [
            Check(f"{part.title}-{check.__name__}", partial(_draw, check, part, overrides, data))
            for check in _SECTION_CHECKS
        ]
    kind: Any = part if isinstance(part, type) else type(part)
    base = next((base for base in _CHECKS if issubclass(kind, base)), None)
    if base is None or "name" not in vars(kind) or isinstance(data, Folder):
        raise InputError(
            f"{kind.__name__} cannot be checked. Give a subclass of a base in foldwise.parts that "
            "sets `name`, with any data as a DataFrame."
        )
    subject = part
    if base in (Metric, Target):
        subject = kind
    elif isinstance(part, type):
        subject = part()
    cases = {
        label: Case(subject, frame, (*needed, *overrides), _using(subject) | _plugins(kind))
        for label, (frame, needed) in _samples(kind, data)
    }
    return [
        Check(f"{kind.name}-{label}-{check.__name__}", partial(check, case))
        for label, case in cases.items()
        for check in _CHECKS[base]
    ]


def _samples(kind: Any, data: pd.DataFrame | None) -> Iterator[tuple[str, Sample]]:
    """The user's table, or else a sample for each kind of target that the part takes."""
    if data is not None:
        yield "data", Sample(data.reset_index(drop=True), ())
        return
    names = [kind.name] if issubclass(kind, Target) else getattr(kind, "target_kinds", ["number"])
    names = ["ratings"] if issubclass(kind, RatingsModel) else names
    samples = {name: sample for name in names if (sample := sample_for(name))}
    if not samples:
        raise InputError(f"There is no sample for a target of the kind '{names[0]}'. Give `data`.")
    yield from samples.items()


def _using(part: object) -> Document:
    """The section of an experiment file that puts a part to use."""
    sections = {Model: "model", Split: "split", Selection: "selection", FeatureStep: "features"}
    if isinstance(part, Rule):
        return {"cleaning": {"rules": [dump(part)]}}
    return {key: dump(part) for base, key in sections.items() if isinstance(part, base)}


def _plugins(kind: type) -> Document:
    """The key that makes a run load the part's module, if the part can be imported from it."""
    is_importable = hasattr(sys.modules.get(kind.__module__), kind.__qualname__)
    return {"plugins": [plugin_path(kind)]} if is_importable and not is_built_in(kind) else {}


def _draw(
    check: Callable[[Section, Folder], None],
    section: Section,
    overrides: Sequence[str],
    data: pd.DataFrame | Folder | None,
) -> None:
    if isinstance(data, Folder):
        return check(section, data)
    [(_, (frame, needed))] = _samples(Section, data)
    with Case(section, frame, (*needed, *overrides)).run() as run:
        check(section, run)
