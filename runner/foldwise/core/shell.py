"""Writing a command so that it can be pasted into the user's shell."""

import re
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache

_PLAIN_WORD = re.compile(r"[\w+=:./\\-]+")
"""A word that both cmd.exe and PowerShell pass on as it is."""


def shell_command(*words: object) -> str:
    """Join a command's words, quoting each as the shell that started this process needs."""
    quote = _QUOTERS[_users_shell()]
    return " ".join(quote(str(word)) for word in words)


@cache
def _users_shell() -> str:
    """Name the nearest shell among this process's ancestors. Only Windows has several syntaxes."""
    if sys.platform != "win32":
        return "bash"
    import psutil

    with suppress(psutil.Error, OSError):  # An ancestor may have ended, or be unreadable.
        for ancestor in psutil.Process().parents():
            if (name := ancestor.name().lower().removesuffix(".exe")) in _QUOTERS:
                return name
    return "cmd"


def _for_cmd(word: str) -> str:
    if _PLAIN_WORD.fullmatch(word):
        return word
    # cmd.exe expands %NAME% even inside quotes, so quotes go between the signs and the name.
    # A program reads a backslash as an escape only where a quote follows it.
    pieces = (re.sub(r'(\\+)(?="|\Z)', r"\1\1", piece) for piece in word.split("%"))
    return "%".join('"' + piece.replace('"', '""') + '"' for piece in pieces)


def _for_powershell(word: str) -> str:
    if _PLAIN_WORD.fullmatch(word):
        return word
    # PowerShell also takes typographic single quotes as the end of a string.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def _for_windows_powershell(word: str) -> str:
    """Version 5 does not escape a word's double quotes when it passes the word to a program."""
    return _for_powershell(re.sub(r'(\\*)"', r'\1\1\\"', word))


_QUOTERS: dict[str, Callable[[str], str]] = {
    "bash": shlex.quote,
    "cmd": _for_cmd,
    "powershell": _for_windows_powershell,
    "pwsh": _for_powershell,
}
