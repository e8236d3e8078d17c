"""Config-driven experiments with honest scores."""

from runner.api import Run, compare, load, reproduce, resume, run, runs
from runner.core.errors import FitError, FoldwiseError, InputError
from runner.version import __version__

__all__ = [
    "FitError",
    "FoldwiseError",
    "InputError",
    "Run",
    "__version__",
    "compare",
    "load",
    "reproduce",
    "resume",
    "run",
    "runs",
]
