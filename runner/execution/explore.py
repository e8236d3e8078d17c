"""A folder that describes a table, with no model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.config.documents import to_yaml
from runner.config.overrides import parse_override
from runner.core.errors import InputError
from runner.data.load import load_data
from runner.data.profile import profile
from runner.execution.provenance import provenance
from runner.execution.runs import RunResult, end_run
from runner.execution.study import compose_study
from runner.store.files import claim_folder, write_file
from runner.store.folder import Contents

_SECTIONS = ("question", "data_dir", "dataset", "cleaning", "output", "limits")


def explore(file: str, arguments: Sequence[str], command: str) -> Path:
    """`file` is the data, or an experiment file whose data and cleaning are to be described."""
    keys = [parse_override(argument).key for argument in arguments]
    for key in keys:
        if key.partition(".")[0] not in _SECTIONS:
            raise InputError(
                f"explore fits nothing, so {key} does not apply. Set only: {', '.join(_SECTIONS)}."
            )
    is_experiment = Path(file).suffix.lower() in (".yaml", ".yml")
    has_target = is_experiment or "dataset.target" in keys
    # A config insists on a target, so one stands in while it is checked.
    given = [f"dataset.path={file}"] * (not is_experiment) + ["dataset.target=any"] * (
        not has_target
    )
    study = compose_study(file if is_experiment else None, [*given, *arguments])
    e = study.jobs[0].experiment
    config = {key: value for key, value in e.document().items() if key in _SECTIONS}
    dataset = e.dataset if has_target else replace(e.dataset, target=None)
    config["dataset"]["target"] = dataset.target
    data = load_data(dataset, e.cleaning, e.data_folder, e.limits, only=())
    contents = Contents.of_tables({**data.output.tables, **profile(data)})

    folder = claim_folder(
        Path(e.output.dir) if e.output.dir else None, Path("outputs") / study.name
    )
    write_file(folder / "config.yaml", to_yaml(config))
    manifest = {"kind": "exploration", **provenance(study.name, command), "config": config}
    finished = RunResult(contents | Contents.of_messages(data.output), {"data": data.files})
    end_run(folder, manifest, finished, e.output.report)
    return folder
