import numpy as np

from tests.advice.scenario import error, table
from tests.advice.scenarios.splits import RATINGS, ratings

BIAS = *RATINGS, "model=bias", "ranking=none"


def labelled(*labels):
    return table(n=9).assign(y=np.resize(labels, 60))


@error("does not apply to a ratings task")
def features_of_ratings():
    return ratings(), *BIAS, "features.degree=2"


@error("does not apply to a ratings task")
def weights_of_ratings():
    return ratings().assign(w=2), *BIAS, "dataset.weight=w"


@error("does not apply to a ratings task")
def frequencies_of_ratings():
    return ratings().assign(w=2), *BIAS, "dataset.frequency=w"


@error("orders the lists itself")
def a_second_ranker():
    return ratings(), *RATINGS, "~dataset.target", "model=ease", "ranking.by=implicit_als"


@error("is for counts and amounts")
def a_family_for_classes():
    return labelled("yes", "no"), "model=glm", "model.family=poisson"


@error("is for plain numbers")
def a_logarithm_of_classes():
    return labelled("yes", "no"), "features.target_transform=log"


@error("makes a binomial model")
def a_family_for_successes():
    return labelled(1, 4, 6), "dataset.trials=n", "model=glm", "model.family=poisson"


@error("needs two classes")
def a_positive_one_of_three():
    return labelled("ash", "elm", "oak"), "model=mean", "dataset.positive=oak"


@error("sets a threshold")
def a_threshold_for_three_classes():
    return labelled("ash", "elm", "oak"), "model=mean", "decision.threshold=0.3"


@error("is for classes")
def costs_of_a_number():
    return table(), "model=mean", "decision.costs.false_negative=3"


@error("takes no row weights")
def weights_for_grades():
    weighted = labelled(1, 2, 3).assign(w=np.resize([1, 2], 60))
    return weighted, "model=ordinal", "dataset.weight=w", "split=none"


@error("scores the test rows")
def subgroups_without_test_rows():
    return table(), "model=mean", "output.by=a", "split=none"
