from pathlib import Path

import numpy as np

from tests.advice.scenario import error, finding, table


def labelled(*labels):
    return table().assign(y=np.resize(labels, 60))


@finding("merged_labels")
def two_spellings():
    return labelled("red", "Red", "blue"), "model=mean"


@finding("missing_labels")
def a_mark_of_a_gap():
    return labelled("EU", "NA", "AS"), "model=mean"


@finding("guessed_positive")
def neither_class_is_plainly_positive():
    return labelled("cat", "dog"), "model=mean"


@error("has both")
def symbols_that_differ_in_case():
    return labelled("AA", "AA", "Aa", "BB"), "model=mean"


@error("is blank in")
def a_ticked_target():
    return labelled("x", ""), "model=mean"


@error("the training rows have only")
def a_class_that_only_the_test_file_has():
    labelled("large", "small", "larg").to_csv("test.csv", index=False)
    return labelled("large", "small"), "dataset.test_path=test.csv", "model=mean"


@finding("non_answers")
def a_code_for_a_refusal():
    frame = table(kids=np.resize([0, 1, 2, 9], 60))
    frame.to_stata("data.dta", write_index=False, value_labels={"kids": {9: "Don't know"}})
    return "", "dataset.path=data.dta", "model=mean"


@finding("unused_weights")
def weights_in_an_arff_file():
    rows = "".join(f"{row},{row % 7},{{{1 + row % 2}}}\n" for row in range(30))
    Path("data.arff").write_text(
        f"@relation r\n@attribute x real\n@attribute y real\n@data\n{rows}"
    )
    return "", "dataset.path=data.arff", "model=mean"
