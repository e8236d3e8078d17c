import numpy as np
import pandas as pd

from tests.advice.scenario import error, finding, noise, table


@finding("constant")
def a_constant_beside_a_dropped_one():
    # The fix must keep what the list already holds, or the finding would name the other column.
    return table(same=1, other=2), "model=mean", "features.drop=other"


@finding("mostly_gaps")
def a_column_of_gaps():
    return table(rare=np.where(np.arange(60) % 4, np.nan, noise())), "model=mean"


@finding("row_number")
def a_counter():
    return table(line=range(60)), "model=mean"


@finding("leak")
def a_date_that_only_leavers_have():
    ends = pd.Series(pd.date_range("2020-01-01", periods=60, freq="17D")).where(noise() > 0)
    return table(end_date=ends).assign(y=ends.notna().astype(int)), "model=mean"


@finding("collinear")
def a_near_copy():
    return (table(c=lambda frame: frame["a"] + noise() / 50),)


@error("does not hold levels")
def a_reference_for_numbers():
    return table(code=np.resize([1, 2, 3], 60)), "features.reference=[code=2]"


@error("features.impute=none")
def gaps_that_nothing_fills():
    return table(c=np.where(np.arange(60) % 9, noise(), np.nan)), "features.impute=none"


@error("too large to compute")
def a_huge_square():
    return table(c=noise() * 1e90), "features.degree=2", "features.scale=none", "split=none"


@error("over the limit of 12")
def too_many_products():
    return table(), "features.degree=6", "limits.terms=12", "split=none"


@error("with their parts")
def a_forced_product_beyond_the_size():
    forced = "selection=forward", "selection.always=[a^2]", "selection.max_size=1"
    return table(), "features.degree=2", *forced, "split=none"
