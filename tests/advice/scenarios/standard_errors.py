import numpy as np

from tests.advice.scenario import finding, table


def with_gaps():
    return table(a=lambda rows: rows["a"].mask(rows.index % 4 == 0))


@finding("few_clusters")
def few_clusters():
    settings = "features.drop=g", "model.errors=cluster", "model.cluster=g"
    return table(g=np.arange(60) % 6), *settings


@finding("no_tests_after_selection")
def selected_terms():
    return table(), "selection=pvalue"


@finding("filled_gaps")
def filled_gaps():
    return with_gaps(), "features.impute=median"


@finding("incomplete_rows")
def complete_cases():
    return with_gaps(), "features.terms=[a,b]"


@finding("tied_residuals")
def mostly_zeros():
    return (
        table(y=lambda rows: rows["y"].where(rows.index % 5 == 0, 0)),
        "model=robust",
        "split=none",
    )
