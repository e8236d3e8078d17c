"""The failures that users see as a short message."""


class FoldwiseError(Exception):
    """Work that was asked for properly and could not be done."""

    exit_status = 1


class InputError(FoldwiseError):
    """Bad config or data. The message names the key, column or line, and the fix."""

    exit_status = 2


class FitError(FoldwiseError):
    """A model could not be fitted. The message names the fix."""
