"""`prepare`: writing the joined and cleaned table that a run would work on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foldwise.core.errors import InputError
from foldwise.core.lazy import pa, pd
from foldwise.core.own_code import blaming_own_code
from foldwise.data.cleaned import Cleaned
from foldwise.data.load import load_data
from foldwise.execution.code.loading import code_of
from foldwise.execution.study import compose_data
from foldwise.store.files import write_file
from foldwise.store.tables import write_table


def prepare(experiment: str, arguments: Sequence[str], output: Path, trust: bool) -> Cleaned:
    """Write the table to `output`, as CSV or Parquet, and return the data that was written."""
    if (suffix := output.suffix.lower()) not in (".csv", ".parquet"):
        raise InputError(f"-o {output} must end in .csv or .parquet.")
    _, config = compose_data(experiment, arguments, trust)
    dataset = config.dataset
    with code_of([config]).imported(), blaming_own_code():
        settings = dataset, config.cleaning, config.data_folder, config.limits
        data = load_data(*settings, only=(), codes=dataset.group_columns)
    for source in (Path(file["path"]) for file in data.files):
        if output.resolve().is_relative_to(source.resolve()):
            raise InputError(f"-o {output} would overwrite the data. Name another file.")
    if data.held_out is not None:
        data = replace(data, frame=data.frame.assign(held_out=data.held_out))
    output.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".csv":
        write_table(output, _with_short_dates(data.frame))
    else:
        from pyarrow import parquet

        sink = pa.BufferOutputStream()
        table = pa.Table.from_pandas(data.frame, preserve_index=False)
        parquet.write_table(table, sink, use_dictionary=list(data.frame.select_dtypes("str")))
        write_file(output, sink.getvalue().to_pybytes())
    return data


def _with_short_dates(frame: pd.DataFrame) -> pd.DataFrame:
    """Write dates with no more digits than they need."""
    texts = {}
    for name in frame.select_dtypes("datetime"):
        codes, dates = pd.factorize(frame[name])
        texts[name] = pd.Categorical.from_codes(codes, dates.astype("str"))
    return frame.assign(**texts)
