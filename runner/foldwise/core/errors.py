"""The failures that users see as a short message."""

from foldwise.core.fixes import Fix


class FoldwiseError(Exception):
    """A failure that is reported as a message and an exit status, without a traceback.

    Args:
        message: What went wrong, and what to do about it.
        fixes: The fixes that the message advises, best first. Any one of them is enough.
    """

    exit_status = 1

    def __init__(self, message: object, *fixes: Fix) -> None:
        super().__init__(message)
        self.fixes = fixes


class InputError(FoldwiseError):
    """Bad config or data. The message names the key, column or line, and the fix."""

    exit_status = 2


def needless(setting: str, reason: str) -> InputError:
    """The error for a `setting`, as `key` or `key=value`, that the run cannot use."""
    fix = Fix.removing(setting.partition("=")[0])
    return InputError(f"{setting} {reason}. Remove it, or add {fix} to the command.", fix)


class FitError(FoldwiseError):
    """A model could not be fitted. The message names the fix."""
