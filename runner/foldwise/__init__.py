"""Config-driven experiments with honest scores."""

from foldwise.api import Run, compare, load, reproduce, resume, run, runs
from foldwise.core.errors import FitError, FoldwiseError, InputError
from foldwise.version import __version__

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
