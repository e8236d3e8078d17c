"""The failures that users see as a short message."""


class FoldwiseError(Exception):
    """A failure that is reported as a message and an exit status, without a traceback."""

    exit_status = 1


class InputError(FoldwiseError):
    """Bad config or data. The message names the key, column or line, and the fix."""

    exit_status = 2


class FitError(FoldwiseError):
    """A model could not be fitted. The message names the fix."""
