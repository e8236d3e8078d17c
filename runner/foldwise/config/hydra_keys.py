"""Translate Hydra's two output-folder keys, and suggest replacements for its other keys."""

from __future__ import annotations

from pathlib import Path

from foldwise.config.documents import Document, flattened, merged, nested
from foldwise.config.paths import anchored
from foldwise.core.errors import InputError

HYDRA_SECTION = "_hydra_"
"""What a file's `hydra` section is called during composition, so that Hydra leaves it alone."""

_LOGGING = "Each run's log is run.log in its folder."
_INSTEAD = {
    "launcher": "Jobs run in parallel already. Set jobs=N, or launcher=dask for a cluster.",
    "sweeper.params": "List the overrides under 'sweep:' in the file.",
    "sweeper": "Tune with search=tpe, search=random or search=grid, or sweep with -m.",
    "mode": "Add -m to sweep, or list the overrides under 'sweep:' in the file.",
    "sweep": "Set hydra.sweep.dir or output.dir. A sweep's runs are numbered folders inside it.",
    "output_subdir": "The config is stored as config.yaml in the run's folder.",
    "job.chdir": "The working folder never changes, so remove it.",
    "job.name": "The folder is named after the experiment. Set output.dir, tags or note.",
    "job.env_": "Set the variable in the shell that starts foldwise.",
    "searchpath": "Add a folder of groups with --config-dir.",
    "verbose": _LOGGING,
    "job_logging": _LOGGING,
    "hydra_logging": _LOGGING,
}
_OTHERWISE = "Of Hydra's keys, only hydra.run.dir and hydra.sweep.dir apply. Both set output.dir."


def refuse_hydra_group(group: str) -> None:
    """Refuse a choice such as `hydra/launcher=joblib`."""
    if group.partition("/")[0] == "hydra":
        raise unused(group)


def unused(key: str) -> InputError:
    """Make the error for a Hydra key or group that does not apply, saying what to use instead."""
    setting = key.replace("/", ".").removeprefix("hydra.")
    advice = next((text for start, text in _INSTEAD.items() if setting.startswith(start)), None)
    return InputError(f"foldwise does not use {key}. {advice or _OTHERWISE}")


def translated(document: Document, is_sweep: bool) -> Document:
    """Replace a document's `hydra` section by `output.dir`, or raise if it sets anything else."""
    rest = dict(document)
    if not (section := rest.pop(HYDRA_SECTION, None) or rest.pop("hydra", None)):
        return rest
    settings = flattened({"hydra": section})
    for key in sorted(settings.keys() - {"hydra.run.dir", "hydra.sweep.dir"}):
        raise unused(key)
    folder = settings.get("hydra.sweep.dir" if is_sweep else "hydra.run.dir")
    return merged(rest, anchored(nested("output.dir", folder), [Path.cwd()])) if folder else rest
