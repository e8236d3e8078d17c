import numpy as np

from tests.advice.scenario import error, finding, table


def csv():
    return table().to_csv(index=False, lineterminator="\n")


@error("above columns of numbers", then="holds numbers, but also")
def a_row_of_units():
    return csv().replace("\n", "\nkg,cm,eur\n", 1), "model=mean"


@error("is infinite")
def an_infinity():
    return table(c=np.resize([1.5, 2, 7, np.inf], 60)), "model=mean"


@error("looks like a total")
def a_closing_total():
    frame = table().round().assign(a=np.resize(["x", "z"], 60))
    frame.loc[60] = ["Total", frame["b"].sum(), frame["y"].sum()]
    return frame, "model=mean"


@error("Make the first cleaning rule")
def a_total_among_the_rows():
    frame = table().round().abs().assign(a=np.resize(["x", "z"], 60))
    frame.loc[30] = ["Total", frame["b"][:30].sum(), frame["y"][:30].sum()]
    return frame, "model=mean"


@error("ends with notes")
def notes_at_the_end():
    return csv() + "See, a, note, on, this\nAnd, one, more, note, here\n", "model=mean"


@error("looks like a code for a gap")
def a_code_for_a_gap():
    return table(mood=np.resize([1, 2, 3, 4, 5, 99], 60)), "model=mean"


@error("holds numbers written as text")
def a_name_that_needs_quotes():
    return table(**{'area, "net" ${m}': [f"{n} m2" for n in range(60)]}), "model=mean"


@error("If each value is a class")
def a_target_with_units():
    return table().assign(y=np.resize(["10 kg", "20 kg", "35 kg"], 60)), "model=mean"


@finding("similar_levels")
def two_spellings_of_a_level():
    return table(make=np.resize(["Alto", "ALTO", "Bora"], 60)), "model=mean"


@finding("leak")
def a_feature_derived_from_the_target():
    return table(), "model=mean", "cleaning.rules=[{derive: {column: high, expression: y > 5}}]"


@finding("counts_as_weights")
def counts_named_as_weights():
    return table(n=np.resize([1, 2, 3], 60)), "model=mean", "dataset.weight=n"


@error("seems to have no header", then="there is no column")
def no_header():
    return csv().replace("a,b,y", "1,2,3"), "model=mean", "dataset.target=3"
