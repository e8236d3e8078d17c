"""The lasso."""

from foldwise.config.building import FrozenMap
from foldwise.tabular.models.elastic_net import L1Penalised


class Lasso(L1Penalised):
    """A linear model with a penalty on the sizes of the slopes, which sets some of them to zero."""

    name = "lasso"
    meaning = "a weighted sum of the features, with weak ones dropped"
    default_space = FrozenMap(
        {"alpha": "tag(log, interval(1e-5, 1.0))", "scale_target": "choice(true)"}
    )
