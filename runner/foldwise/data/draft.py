"""The experiment that `foldwise init` is writing, and the parts that propose its settings."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

from foldwise.config.building import build
from foldwise.config.documents import Document
from foldwise.config.limits import Limits
from foldwise.core.lazy import pd
from foldwise.core.registry import EXTENSIONS, Registered
from foldwise.data.cleaned import Cleaned
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.dataset import Dataset
from foldwise.data.load import load_data, parse_file
from foldwise.data.loading.parsed_file import ParsedFile


class Line(NamedTuple):
    """A setting of the draft, or one item of a list, with the reason for it."""

    key: str
    value: object
    comment: str = ""
    is_item: bool = False
    is_offer: bool = False
    """Whether it is written as a comment, for the user to accept."""


@dataclass
class Draft:
    """An experiment file in the making. Keys are dotted, as on the command line."""

    data_dir: Path
    limits: Limits
    file: ParsedFile
    """The file as it was read, before any cleaning rule."""
    lines: list[Line] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    """The models to compare. If no proposer names one, the target's default model is used."""
    _data: Cleaned | None = None

    def set(self, key: str, value: object, comment: str = "") -> None:
        """Write a setting, in place of any earlier value."""
        self.remove(key)
        self.lines.append(Line(key, value, comment))

    def add(self, key: str, item: object, comment: str = "") -> None:
        """Add an item to a list, such as `features.drop`. A cleaning rule changes `data`."""
        self.lines.append(Line(key, item, comment, is_item=True))
        if key == "cleaning.rules":
            self.reread()

    def offer(self, key: str, value: object, comment: str) -> None:
        """Write a setting as a comment, where only the user can know whether it is right."""
        self.lines.append(Line(key, value, comment, key == "cleaning.rules", is_offer=True))

    def note(self, section: str, comment: str) -> None:
        """Write a comment in a section such as `dataset`."""
        self.lines.append(Line(f"{section}.", None, comment, is_offer=True))

    def remove(self, key: str) -> None:
        """Take back a setting or an offer."""
        self.lines = [line for line in self.lines if line.key != key]

    def section(self, name: str) -> Document:
        """The settings that have been written in one section."""
        settings: Document = {}
        for line in self.lines:
            section, _, key = line.key.partition(".")
            if section == name and not line.is_offer:
                settings[key] = [*settings.get(key, ()), line.value] if line.is_item else line.value
        return settings

    @property
    def dataset(self) -> Dataset:
        return build(Dataset, self.section("dataset"), "dataset")

    @property
    def cleaning(self) -> Cleaning:
        return build(Cleaning, self.section("cleaning"), "cleaning")

    @property
    def data(self) -> Cleaned:
        """The rows after the cleaning rules, with the `dataset` settings as they are now."""
        if self._data is None:
            # The `reading` proposer has dealt with the features, so they are not examined again.
            self._data = load_data(self.dataset, self.cleaning, self.data_dir, self.limits, only=())
        return replace(self._data, dataset=self.dataset)

    def reread(self) -> None:
        """Make `data` read the file again. Call this after a setting that changes the rows."""
        self._data = None

    def parse(self, dataset: Dataset) -> ParsedFile:
        """Read the file with these settings, and apply the rules so far."""
        cleaning = self.cleaning
        file = parse_file(dataset, cleaning, self.data_dir, self.limits)
        file.ledger.clean(cleaning, [{} for _ in cleaning.rules])
        return file

    @property
    def target(self) -> pd.Series:
        """The cleaned target column."""
        return self.data.frame[self.dataset.target]

    @property
    def free_columns(self) -> dict[str, pd.Series]:
        """The cleaned columns that no `dataset` key names, and that are not dropped."""
        dataset = self.dataset
        taken = {*dataset.roles.values(), dataset.time, *self.section("features").get("drop", ())}
        if isinstance(dataset.group, str):
            taken.add(dataset.group)
        return {name: column for name, column in self.data.frame.items() if name not in taken}


class Proposer(Registered):
    """Looks for one thing in a table, and writes the settings for it into the draft.

    Start a comment with `CHECK:` where the setting is a guess.
    """

    packages = ("foldwise.execution.starter.proposers", *EXTENSIONS)
    position: ClassVar[float] = 50
    """Proposers are asked in rising order of this. The built-in ones read the columns below 20,
    settle the target below 50, find groups and times at 60, and choose the features at 80."""
    is_optional: ClassVar[bool] = True
    """Whether its proposal is left out if the experiment cannot run with it."""

    def applies_to(self, dataset: Dataset) -> bool:
        """By default, any table that is not one of users and items."""
        return dataset.user is None

    def propose(self, draft: Draft) -> None:
        raise NotImplementedError
