"""A design's categorical columns agree with its table and with its one-hot terms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from foldwise.core.context import Context
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace
from foldwise.tabular.design.encoded import UNSEEN
from foldwise.tabular.design.subdesigns import term_positions, with_terms
from foldwise.tabular.explain.contributions import shapley_contributions
from foldwise.tabular.explain.probe import Probe
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.prediction.unseen import design_estimates
from tests.tabular.samples import table


class AgreeingCodes(FittedModel):
    """Predicts the sum of the codes, after checking them against the one-hot terms."""

    def predict_encoded(self, rows):
        assert rows.categorical
        for column in rows.categorical:
            one_hot = np.eye(len(column.levels))[column.codes]
            one_hot[column.codes == UNSEEN] = column.shares
            assert_array_equal(rows.X[:, column.positions], one_hot)
        return np.sum([column.codes for column in rows.categorical], axis=0, dtype=float)


@pytest.fixture(scope="module")
def fitted():
    """A table, a pipeline whose training rows lack the level `s`, and the design of all rows."""
    frame = table().assign(shop=np.random.default_rng(1).choice(list("uvw"), 120))
    experiment = compose_study(None, ("dataset.target=y",), has_data=True).jobs[0].experiment
    task = Workspace(experiment, frame).task(experiment)
    pipeline = task.fit(experiment.recipe, np.flatnonzero(frame["kind"] != "s"), Context())
    return frame, pipeline, pipeline.builder.test(pipeline.encoding, np.arange(120))


def test_codes_index_the_training_levels_and_mark_unseen_ones(fitted):
    frame, _, design = fitted
    kind, shop = design.categorical
    assert_array_equal(np.array(shop.levels)[shop.codes], frame["shop"])
    assert_array_equal(kind.codes == UNSEEN, frame["kind"] == "s")
    seen = frame["kind"][frame["kind"] != "s"]
    assert_allclose(kind.shares, seen.value_counts(normalize=True)[kind.levels])


def test_an_unseen_level_is_predicted_as_the_average_over_the_codes(fitted):
    *_, design = fitted
    kind, shop = design.categorical
    expected = np.where(kind.codes == UNSEEN, kind.shares @ np.arange(3), kind.codes) + shop.codes
    assert_allclose(design_estimates(AgreeingCodes(), design), expected)


def test_codes_follow_a_selection_of_terms(fitted):
    *_, design = fitted
    positions = term_positions(design, ["b", "shop"])
    for rows in with_terms(design, positions).encoded, design.encoded.with_terms(positions):
        assert_array_equal(AgreeingCodes().predict_encoded(rows), design.categorical[1].codes)


def test_explanations_change_the_codes_with_the_terms(fitted):
    _, pipeline, design = fitted
    inputs, predict = pipeline.builder.inputs, AgreeingCodes().predict_encoded
    probe = Probe(pipeline.encoding.encoder, inputs, predict, design.rows, {})
    swapped = inputs["shop"]._replace(codes=inputs["shop"].codes[::-1])
    kind, shop = (column.codes for column in design.categorical)
    assert_array_equal(probe.estimates([{"shop": swapped}, {}]), [kind + shop[::-1], kind + shop])
    groups = np.array([design.features.index(term.feature) for term in design.terms])
    parts = shapley_contributions(predict, design.encoded[:5], design.encoded[5:20], groups)
    assert_allclose(parts[:, -1, 0], shop[:5] - shop[5:20].mean(), atol=1e-12)
