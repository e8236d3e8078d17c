"""A report section that draws the table which `model=pcr` stores."""

from foldwise.parts import Blocks, Figure, FolderView, Section, bar_chart, pluck

section = Section("Principal components", position=55)
# The table describes no individual row, so a report that withholds rows may show it.
section.allow("components")


@section.aggregate("components")
def variance_explained(run: FolderView) -> Blocks:
    records = run.records("components")
    labels = [f"Component {number}" for number in pluck(records, "component")]
    bars = bar_chart(labels, pluck(records, "share"), "Share of the terms' variance")
    yield Figure("Variance by component", "A longer bar carries more of the variation.", bars)
