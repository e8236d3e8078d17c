from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from foldwise.core.context import Context
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace


@pytest.fixture(scope="session")
def search():
    """Select on all rows of a frame whose target is `y`, without writing a run."""

    def call(frame, *overrides, context=None):
        weight = ["dataset.weight=w"] if "w" in frame else []
        arguments = ["dataset.target=y", *weight, *overrides]
        experiment = compose_study(None, arguments, has_data=True).jobs[0].experiment
        task = Workspace(experiment, frame).task(experiment)
        fitted = task.fit(experiment.recipe, np.arange(len(frame)), context or Context())
        output = fitted.selected.output
        return SimpleNamespace(
            chosen=fitted.design.features,
            design=fitted.encoding.design,
            summary=output.summary,
            findings={finding.kind: finding.message for finding in output.findings},
            tables={name: pd.DataFrame(table) for name, table in output.tables.items()},
        )

    return call
