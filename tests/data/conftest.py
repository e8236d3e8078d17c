import json
import os
from pathlib import Path

import pytest
import yaml

from foldwise.config.building import build
from foldwise.config.limits import Limits
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.dataset import Dataset
from foldwise.data.load import load_data
from foldwise.data.loading.new_rows import load_new


def cleaning_of(rules):
    return build(Cleaning, {"rules": yaml.load(rules, yaml.BaseLoader) or []}, "cleaning")


def as_source(content, name):
    """Text and bytes become a file in the working folder. Anything else is a source already."""
    if not isinstance(content, str | bytes):
        return content
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


@pytest.fixture(scope="session")
def load():
    """Load file content, a path, a DataFrame or (with None) whatever the settings name."""

    def call(content, rules="", limits=None, unused=(), only=None, data_dir=None, **settings):
        source = as_source(content, "data.csv")
        if isinstance(source, Path):
            source, settings = None, {"path": str(source.resolve()), **settings}
        dataset = build(Dataset, settings, "dataset")
        folder = Path(data_dir or os.environ["FOLDWISE_DATA"])
        return load_data(
            dataset, cleaning_of(rules), folder, limits or Limits(), source, unused, only
        )

    return call


@pytest.fixture(scope="session")
def load_for(load):
    """Train on some content, and give a function that reads new rows from the stored state."""

    def train(content, rules="", needed=None, **settings):
        data = load(content, rules, **settings)
        state = json.loads(json.dumps(data.state))
        needed = needed or [name for name in data.frame if name != data.dataset.target]
        return lambda new: load_new(
            as_source(new, "new.csv"), cleaning_of(rules), state, needed, Limits()
        )

    return train
