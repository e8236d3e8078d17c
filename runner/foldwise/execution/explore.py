"""`explore`: writing a folder that describes a table, without fitting a model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from foldwise.config.building import key_types
from foldwise.config.documents import to_yaml
from foldwise.config.overrides import parse_override
from foldwise.config.search_path import names_experiment
from foldwise.core.errors import InputError
from foldwise.data.load import load_data
from foldwise.data.profile import profile
from foldwise.execution.characteristics import characteristics
from foldwise.execution.code.loading import code_of
from foldwise.execution.code.snapshot import OwnCode
from foldwise.execution.experiment import DataConfig
from foldwise.execution.provenance import provenance
from foldwise.execution.runs import RunResult, end_run
from foldwise.execution.study import compose_data
from foldwise.store.files import claim_folder, write_file
from foldwise.store.folder import Contents


def explore(file: str, arguments: Sequence[str], command: str, trust: bool = False) -> Path:
    """Profile a data file, or the cleaned data of an experiment, and return the folder."""
    sections = key_types(DataConfig)
    for key in (parse_override(argument).key for argument in arguments):
        if key.partition(".")[0] not in sections:
            raise InputError(
                f"explore fits nothing, so {key} does not apply. Set only: {', '.join(sections)}."
            )
    if names_experiment(file):
        name, config = compose_data(file, arguments, trust)
    else:
        name, config = compose_data(None, [f"dataset.path={file}", *arguments])
    with (code := code_of([config])).imported():
        return _describe(name, config, command, code)


def _describe(name: str, config: DataConfig, command: str, code: OwnCode) -> Path:
    data = load_data(config.dataset, config.cleaning, config.data_folder, config.limits, only=())
    described = profile(data) | characteristics(data, config.output.by)
    contents = Contents.of_tables({**data.output.tables, **described})

    document, wanted = config.document(), config.output.dir
    folder = claim_folder(Path(wanted) if wanted else None, Path("outputs") / name)
    write_file(folder / "config.yaml", to_yaml(document))
    manifest = {"kind": "exploration", **provenance(name, command), "config": document}
    manifest["code"] = code.record()
    finished = RunResult(contents | Contents.of_messages(data.output), {"data": data.files})
    end_run(folder, manifest, finished, config.output.report)
    return folder
