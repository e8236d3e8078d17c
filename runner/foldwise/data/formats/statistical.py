"""Reading Stata, SPSS and SAS files."""

from __future__ import annotations

from dataclasses import replace
from io import BytesIO
from typing import IO

from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.data.formats.frames import read_frame
from foldwise.data.formats.raw_table import RawTable, ReadRequest
from foldwise.data.formats.stored_times import as_times
from foldwise.data.values.codebook import ValueLabels

_PROGRAMS = {"dta": "Stata", "sav": "SPSS", "sas7bdat": "SAS", "xport": "SAS"}


def read_labelled(
    form: str, stream: IO[bytes], name: str, request: ReadRequest, catalog: BytesIO | None = None
) -> RawTable:
    """Read a file in one of pyreadstat's formats. SAS keeps its value labels in a `catalog`.

    A labelled column keeps its codes, and its labels go in the table's `value_labels`.
    """
    import pyreadstat

    read, encoding = getattr(pyreadstat, f"read_{form}"), request.dataset.encoding
    program = _PROGRAMS[form]
    # pyreadstat converts only some display formats, and drops the whole days of a duration.
    converts_times = "pyreadstat times" not in request.inherited
    try:
        _, about = read(stream, metadataonly=True, encoding=encoding)
        request.admit_table(8 * (about.number_rows or 0) * about.number_columns, name)
        stream.seek(0)
        frame, about = read(stream, encoding=encoding, disable_datetime_conversion=converts_times)
        labels = about.variable_value_labels
        if catalog is not None:
            formats = pyreadstat.read_sas7bcat(catalog, encoding=encoding)[1].value_labels
            labels = {n: formats.get(key, {}) for n, key in about.variable_to_label.items()}
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        OverflowError,
    ) as error:
        raise InputError(
            f"Cannot read the {program} file {name}: {error}. If its text is in an old "
            "encoding, set dataset.encoding."
        ) from None
    # A column of Stata integers comes as objects if it has gaps.
    objects = (written for written, dtype in frame.dtypes.items() if dtype == "object")
    integers = [one for one in objects if pd.api.types.infer_dtype(frame[one]) == "integer"]
    frame = frame.astype(dict.fromkeys(integers, float))
    table = read_frame(frame, name, request, program.lower())
    columns, value_labels, business_days = dict(table.columns), {}, []
    for written, column in zip(frame.columns, table.columns, strict=True):
        values, display_format = columns[column], about.original_variable_types[written] or ""
        if converts_times and isinstance(values, np.ndarray) and values.dtype.kind == "f":
            columns[column] = as_times(program, display_format, values)
        if display_format.startswith(("%tb", "%-tb")):
            business_days.append(column)
        if labels.get(written) and columns[column] is values:
            is_ordinal = about.variable_measure.get(written) == "ordinal"
            value_labels[column] = ValueLabels.of(labels[written], is_ordinal)
    findings = [_business_days(business_days)] if business_days else []
    return replace(table, columns=columns, value_labels=value_labels, findings=findings)


def _business_days(columns: list[str]) -> Finding:
    template = (
        "The business dates in {columns} stay numbers, since their calendar is not in the file. "
        "They give the order of the days, but no weekday or month. For those, convert them in "
        "Stata with dofb() and the format %td."
    )
    return AggregateFinding("business_days", template, columns=columns)
