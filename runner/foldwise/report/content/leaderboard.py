"""A sweep's or comparison's leaderboard, and the runs behind its rows."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from pathlib import PurePath

from foldwise.core.wording import shown
from foldwise.report.content.estimates import leading_columns, leads_with_estimates, tested_effects
from foldwise.report.view import FolderView, Record, grouped, pluck
from foldwise.report.wording import MAX_LABEL_LENGTH, shortened

_MAX_KEYS = 4
"""With more differing settings than this, a comparison leads with the top-level ones only."""
_MAX_SPECIFICATIONS = 20
"""How many runs of a sweep are opened to see whether they ask for estimates."""


class Leaderboard:
    """The rows of leaderboard.csv, with labels for the runs and access to their folders."""

    def __init__(self, view: FolderView) -> None:
        self.view, self.metric, self.rows = view, view.metric, view.records("leaderboard")
        names = list(self.rows[0])
        first_score = min(names.index(name) for name in view.metrics if name in names)
        keys, self._scores = names[names.index("status") + 1 : first_score], names[first_score:]
        self.keys = [key for key in keys if len({row[key] for row in self.rows}) > 1]
        """The settings that differ."""
        self.complete = [row for row in self.rows if row["status"] == "complete"]
        self.comparable = [r for r in self.rows if r["rank"] is not None and r.get("group", 1) == 1]
        """The runs that were tested on the same rows as the best, best first."""
        self.ranked = list({row["rank"]: row for row in reversed(self.comparable)}.values())[::-1]
        """The same, with only the first of the runs that differ in their seed alone."""

    @property
    def main_columns(self) -> list[str]:
        """The columns to show first, leaving out minor ones that would crowd out the scores."""
        is_comparison = "folder" in self.rows[0]
        names = ["rank", "run", "folder"] if is_comparison else ["rank", "run"]
        if len(self.complete) < len(self.rows):
            names.append("status")
        is_crowded = is_comparison and len(self.keys) > _MAX_KEYS
        names += [key for key in self.keys if not (is_crowded and "." in key)]
        minor = self.view.metrics.keys() - {metric.name for metric in self.view.headline_metrics}
        minor -= {row.get("ranked_by") for row in self.rows}
        if not any(row.get("reused") for row in self.rows):
            minor.add("reused")
        names += [name for name in self._scores if name not in {*minor, "folder"}]
        return [name for name in names if any(row[name] is not None for row in self.rows)]

    def run(self, row: Record) -> FolderView:
        return self.view.run(row["run"])

    def score(self, row: Record) -> float:
        """The score that the run was ranked by. With several seeds, this is their mean."""
        return float(row[f"mean_{self.metric.name}" if "seeds" in row else self.metric.name])

    def description(self, row: Record) -> str:
        """Name a run and its distinguishing settings, for use in a sentence."""
        keys = [key for key in self._own_keys(row) if key in self.main_columns]
        settings = ", ".join(f"{key}={_value(row[key])}" for key in keys)
        if row.get("seeds", 1) > 1:
            settings = f"{settings}, averaged over {row['seeds']} seeds".removeprefix(", ")
        return (_folder(row) or f"run {row['run']}") + (f" ({settings})" if settings else "")

    def label(self, row: Record) -> str:
        """A chart label that fits a phone, with the settings that distinguish the run."""
        name, alike = f"#{row['run']} {_folder(row, 20)}".strip(), self.ranked or self.rows
        keys: list[str] = []
        for key in self._own_keys(row):
            same = [other for other in alike if other[key] == row[key]]
            if len(same) < len(alike):
                keys, alike = [*keys, key], same
        # The values tell runs apart, so the settings' names are cut first.
        texts = [f"{name} {settings_text(row, keys, letters)}".strip() for letters in (40, 10, 6)]
        return shortened(
            next((text for text in texts if len(text) <= MAX_LABEL_LENGTH), texts[-1]),
            MAX_LABEL_LENGTH,
        )

    def left_out(self, drawn: Sized) -> str:
        """A caption sentence if only some of the runs were `drawn`, and else nothing."""
        if len(drawn) == len(self.rows):
            return ""
        return f"Shown: {len(drawn):,} of {len(self.rows):,} runs. The leaderboard has them all."

    def test_score(self, row: Record) -> Record:
        """The run's own line of metrics.csv."""
        return self.run(row).scores()[self.metric.name]

    def std_error(self, row: Record) -> float | None:
        """The standard error of the run's score."""
        error: float | None = self.test_score(row)["std_error"]
        return error

    def _own_keys(self, row: Record) -> list[str]:
        """The differing settings that the run has. Choices such as `model=ridge` come first."""
        keys = [key for key in self.keys if row[key] is not None and key != "seed"]
        return sorted(keys, key=lambda key: (key != "model", "." in key))


def compares_estimates(view: FolderView) -> bool:
    """Whether a sweep's runs are specifications of one study, among which none is the best.

    They are if all ask for estimates with intervals, and no metric was named to rank them by.
    """
    if not view.has("specifications") or view.has("ranks") or view.setting("output.rank_by"):
        return False
    return all(
        leads_with_estimates(run) and (tested_effects(run) or leading_columns(run))
        for run in _specifications(view).values()
    )


def _specifications(view: FolderView) -> dict[str, FolderView]:
    """The first complete runs, as many as the table of specifications holds, by their numbers."""
    rows = view.records("leaderboard", status="complete")[:_MAX_SPECIFICATIONS]
    return {str(number): view.run(number) for number in sorted(pluck(rows, "run"))}


def best_run(view: FolderView) -> FolderView | None:
    """The first complete run of a sweep or comparison, unless it ranks across data sets."""
    rows = view.records("leaderboard", status="complete")
    return view.run(rows[0]["run"]) if rows and not view.has("ranks") else None


def featured_runs(view: FolderView) -> dict[str, FolderView]:
    """The runs that a reader will quote, by a label that can follow the word "run".

    They are the best run, the best on each data set, or all the specifications.
    """
    if compares_estimates(view):
        return _specifications(view)
    if best := best_run(view):
        return {best.folder.path.name: best}
    by_dataset = grouped(view.records("dataset_scores"), "dataset")
    firsts = (min(cells, key=lambda cell: cell["rank"]) for cells in by_dataset.values())
    return {
        f"{cell['run']} on {cell['dataset']}": view.run(cell["run"])
        for cell in firsts
        if not cell["failed_jobs"]
    }


def settings_text(row: Mapping[str, object], keys: list[str], letters: int = 40) -> str:
    """Format settings as `ridge, alpha=0.1`, with each name limited to `letters` characters."""
    names = {key: f"{shortened(key.rpartition('.')[2], letters)}=" for key in keys} | {"model": ""}
    return ", ".join(names[key] + _value(row[key]) for key in keys if row[key] is not None)


def _folder(row: Record, letters: int = 30) -> str:
    """The last two parts of the path of a compared run."""
    return shortened("/".join(PurePath(row.get("folder") or "").parts[-2:]), letters)


def _value(value: object) -> str:
    return shortened(shown(value), 40)
