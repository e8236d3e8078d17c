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
