"""Remembers what Hydra has composed. Thousands of tests compose the same few configs, which would
take a quarter of the suite's time."""

from collections import defaultdict
from copy import deepcopy

from foldwise.config.hydra_api import compose

_KNOWN = defaultdict(list)


def compose_once(name, find):
    """`compose`, which calls Hydra again only if a config that it looked up has changed."""
    earlier = _KNOWN[repr(find(name))]
    for seen, result in earlier:
        if all(repr(find(other)) == text for other, text in seen.items()):
            return deepcopy(result)
    seen = {}

    def find_and_note(other):
        seen[other] = repr(found := find(other))
        return found

    earlier.append((seen, result := compose(name, find_and_note)))
    return deepcopy(result)
