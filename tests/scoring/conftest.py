import numpy as np
import pandas as pd
import pytest

import foldwise


@pytest.fixture(scope="session")
def loans():
    """Draw loans, of which those with a low `income` or from the south go `bad` more often."""

    def draw(rows, seed=1, income=60.0, effect=-0.08):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(
            {
                "income": random.normal(income, 15, rows).round(1),
                "age": random.integers(20, 70, rows),
                "region": random.choice(["north", "south", "west"], rows),
            }
        )
        odds = np.exp(effect * (frame["income"] - 60) + (frame["region"] == "south") - 1.5)
        return frame.assign(bad=np.where(random.random(rows) < odds / (1 + odds), "yes", "no"))

    return draw


@pytest.fixture(scope="session")
def fit():
    def run(frame, target, *overrides):
        settings = [f"dataset.target={target}", "output.report=false", "jobs=1", *overrides]
        return foldwise.run(None, settings, data=frame)

    return run


@pytest.fixture(scope="session")
def risk(loans, tmp_path_factory):
    """A logistic regression on 1,500 loans, which are in train.csv beside its folder."""
    folder = tmp_path_factory.mktemp("risk")
    loans(1500, seed=0).to_csv(folder / "train.csv", index=False)
    places = f"dataset.path={folder / 'train.csv'}", f"output.dir={folder / 'run'}"
    return foldwise.run(None, [*places, "dataset.target=bad", "output.report=false"])


@pytest.fixture
def small_batches(monkeypatch):
    """About a hundred loans to a batch."""
    monkeypatch.setattr("foldwise.execution.serving.batches.BATCH_BYTES", 2000)
