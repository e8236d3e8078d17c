"""The encoding of a format-1 model, restated as a chain of transforms."""

from foldwise.core.results import State
from foldwise.tabular.features.steps.impute import FillGaps
from foldwise.tabular.features.steps.levels import KnownLevelsOnly
from foldwise.tabular.features.steps.log1p import Logarithm
from foldwise.tabular.features.steps.products import Polynomial
from foldwise.tabular.features.steps.scale import Rescale
from foldwise.tabular.features.transform import Transform


def migrated_encoding(encoding: State) -> State:
    """Format 1 has an entry for each input, and only the degree of the products."""
    transforms: list[Transform] = []
    ranges = {}
    for entry in encoding["inputs"]:
        name = entry["name"]
        if "levels" in entry:
            transforms.append(KnownLevelsOnly(name, entry["levels"]))
            continue
        ranges[name] = entry["range"]
        transforms.append(FillGaps(name, entry["fill"]))
        if entry["log1p"]:
            transforms.append(Logarithm(name))
        transforms.append(Rescale(name, entry["centre"], entry["spread"]))
    names = [entry["name"] for entry in encoding["inputs"]]
    polynomial = Polynomial(degree=encoding["degree"], interactions=encoding["interactions"])
    transforms += polynomial.products(list(ranges), set(names))
    states = [transform.state() for transform in transforms]
    return encoding | {"inputs": names, "ranges": ranges, "transforms": states}
