"""Hydra's own settings: the two that name an output folder, and foldwise's way for the rest."""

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
    """The error for one of Hydra's keys or groups, which names foldwise's way."""
    setting = key.replace("/", ".").removeprefix("hydra.")
    advice = next((text for start, text in _INSTEAD.items() if setting.startswith(start)), None)
    return InputError(f"foldwise does not use {key}. {advice or _OTHERWISE}")


def translated(document: Document, is_sweep: bool) -> Document:
    """The document with the folder that Hydra would write to as its `output.dir`."""
    rest = dict(document)
    if not (section := rest.pop(HYDRA_SECTION, None) or rest.pop("hydra", None)):
        return rest
    settings = flattened({"hydra": section})
    for key in sorted(settings.keys() - {"hydra.run.dir", "hydra.sweep.dir"}):
        raise unused(key)
    folder = settings.get("hydra.sweep.dir" if is_sweep else "hydra.run.dir")
    return merged(rest, anchored(nested("output.dir", folder), [Path.cwd()])) if folder else rest
