# PYTHON_ARGCOMPLETE_OK
"""The `foldwise` command."""

from __future__ import annotations

import argparse
import gc
import io
import logging
import os
import sys
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module

from foldwise.cli.console import printable
from foldwise.core.errors import FoldwiseError, InputError
from foldwise.core.estimates import out_of_memory
from foldwise.core.machine import available_cores
from foldwise.version import __version__

_COMMAND_MODULES = (
    "run",
    "init",
    "prepare",
    "listing",
    "runs",
    "stored",
    "predict",
    "monitor",
    "export",
    "forecast",
    "explain",
    "ratings",
    "report",
    "tracking",
)
_HOW_TO_SET = "Settings are written key=value, as in model=ridge or dataset.target=Price"
_DESCRIPTION = """\
Run machine-learning and statistical experiments from YAML files: predict
numbers, classes, counts and times to an event, forecast series, recommend
items, and fit regressions for a paper. Each run writes its test scores, its
model and a report. Try 'foldwise run', then 'foldwise list'."""
_COMMANDS_BY_JOB = {
    "prepare an experiment": ("explore", "init", "prepare", "show", "list", "schema"),
    "run it and read the results": ("run", "resume", "report", "compare"),
    "use a saved model": ("predict", "forecast", "recommend", "similar", "explain"),
    "deploy a model": ("export", "mlflow", "monitor"),
    "keep track of runs": ("runs", "reproduce"),
}
_EXIT_STATUS = """\
Exit status: 0 done; 1 a fit or job failed, numbers did not reproduce, or rows
drifted; 2 bad config or input."""


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="foldwise",
        description=_DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"foldwise {__version__}")
    meaning = "one of those below; 'foldwise COMMAND --help' explains it"
    commands = top.add_subparsers(metavar="COMMAND", required=True, help=meaning)
    for name in _COMMAND_MODULES:
        import_module(f"foldwise.cli.{name}").register(commands)
    top.epilog = f"{_commands_by_job(commands.choices)}\n{_EXIT_STATUS}"
    return top


def _commands_by_job(commands: Mapping[str, argparse.ArgumentParser]) -> str:
    """List the commands under headings, which argparse cannot do by itself."""
    lines = []
    for job, names in _COMMANDS_BY_JOB.items():
        lines.append(f"{job}:")
        for name in names:
            purpose, label = commands[name].description or "", f"  {name:11}"
            lines += textwrap.wrap(purpose, 79, initial_indent=label, subsequent_indent=" " * 13)
        lines.append("")
    return "\n".join(lines)


def main(arguments: Sequence[str]) -> int:
    top = parser()
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(top)
    try:
        args, rest = top.parse_known_args(arguments or ["--help"])
        # Settings may follow a flag, where argparse has stopped collecting them.
        if rest and ("words" not in args or any(word.startswith("-") for word in rest)):
            message = f"unrecognised arguments: {' '.join(rest)}"
            top.error(f"{message}. {_HOW_TO_SET}" if "words" in args else message)
    except SystemExit as stop:
        return int(stop.code or 0)
    args.words, args.arguments = [*getattr(args, "words", ()), *rest], arguments
    log, handler = logging.getLogger("foldwise"), logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    try:
        return int(args.handler(args))
    except FoldwiseError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return error.exit_status
    except MemoryError:
        print(f"Error: {out_of_memory()}", file=sys.stderr)
        return InputError.exit_status
    except BrokenPipeError:
        return 0
    except OSError as error:
        print(
            f"Error: cannot use {error.filename or 'a file'}: {error.strerror or error}.",
            file=sys.stderr,
        )
        return InputError.exit_status
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)


def entry() -> None:
    # Spares BLAS the start of threads that would never be used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow sizes its thread pool by this, and knows nothing of a container's quota.
    os.environ.setdefault("OMP_NUM_THREADS", str(available_cores()))
    # Arrow starts a thread for an allocator that it does not use, and never stops it.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
    # An overflow that matters fails the fit with a message. NumPy's own would only name our code.
    warnings.simplefilter("ignore", RuntimeWarning)
    # Windows would write a file or a pipe in its code page, and alter the line breaks in a CSV.
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")
    status = main(sys.argv[1:])
    if status == 130:
        # Threads in the middle of a fit cannot be interrupted, and nothing of theirs is needed.
        sys.stderr.flush()
        os._exit(status)
    # At exit Python would search every imported library for garbage, which delays each command.
    gc.freeze()
    sys.exit(status)
