"""Checks of a report section, on a stored folder that has the tables which it draws."""

from __future__ import annotations

import json
from dataclasses import asdict

from foldwise.report.blocks import Section
from foldwise.report.privacy import report_view
from foldwise.store.folder import Folder
from foldwise.testing.case import require


def something_is_drawn(section: Section, folder: Folder) -> None:
    titles = [block.title for block in section.blocks(report_view(folder, rows=True))]
    require(titles, "It draws nothing for this run. Give one that has the tables which it names.")
    require(
        len(set(titles)) == len(titles),
        "Two blocks have one title, so their exported files would have one name.",
    )


def same_folder_gives_same_blocks(section: Section, folder: Folder) -> None:
    view = report_view(folder, rows=True)
    first, second = (repr(list(section.blocks(view))) for _ in range(2))
    require(first == second, "It draws one folder differently each time. Read only the view.")


def rows_can_be_withheld(section: Section, folder: Folder) -> None:
    blocks = section.blocks(report_view(folder, rows=False))
    drawn = json.dumps([asdict(block) for block in blocks], default=str)
    if "predictions" not in folder.table_names:
        return
    values = folder.table("predictions").filter(["actual", "predicted"]).select_dtypes(float)
    # A number with this many digits does not appear by chance.
    long = {text for text in map(repr, values.to_numpy().ravel().tolist()) if len(text) > 10}
    require(
        sum(text in drawn for text in long) <= 2,  # An axis may end at the least and the greatest.
        "It shows individual predictions when rows are withheld. Use `section.part` for such a "
        "function, or count and average groups of at least `view.smallest_group` rows.",
    )
