"""Config-driven experiments with honest scores. The code is in the package `runner`."""

from runner import *  # noqa: F403
from runner import __all__ as __all__
