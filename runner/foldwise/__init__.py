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


def _load_pyfunc(path: str) -> object:
    """MLflow's entry point. Every logged model names this module, so it must stay here."""
    from foldwise.execution.serving.mlflow_export import ServedModel

    return ServedModel(path)
