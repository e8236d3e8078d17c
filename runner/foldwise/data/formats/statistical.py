"""Reading Stata, SPSS, SAS and Weka files."""

from __future__ import annotations

import re
from collections.abc import Mapping
from io import BytesIO
from typing import IO

from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.data.formats.decoding import Utf8Blocks
from foldwise.data.formats.frames import read_frame
from foldwise.data.formats.raw_table import RawTable, ReadRequest
from foldwise.data.values.text import as_text

_PACKAGES = {"dta": "Stata", "sav": "SPSS", "sas7bdat": "SAS", "xport": "SAS"}
_DATE_ATTRIBUTE = re.compile(r"""^(\s*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)date\b.*""", re.I | re.M)


def read_labelled(
    form: str, stream: IO[bytes], name: str, request: ReadRequest, catalog: BytesIO | None = None
) -> RawTable:
    """Read a file in one of pyreadstat's formats. SAS keeps its value labels in a `catalog`."""
    import pyreadstat

    read, encoding = getattr(pyreadstat, f"read_{form}"), request.dataset.encoding
    try:
        _, about = read(stream, metadataonly=True, encoding=encoding)
        request.admit(8 * (about.number_rows or 0) * about.number_columns, name)
        stream.seek(0)
        frame, about = read(stream, encoding=encoding)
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
            f"Cannot read the {_PACKAGES[form]} file {name}: {error}. If its text is in an old "
            "encoding, set dataset.encoding."
        ) from None
    for column in labels.keys() & set(frame.columns):
        frame[column] = _labelled(frame[column], labels[column])
    return read_frame(frame, name, request, _PACKAGES[form].lower())


def _labelled(column: pd.Series, labels: Mapping[object, str]) -> pd.Series:
    """Replace values with their labels, unless most have none, as on a scale labelled only at its
    ends."""
    values = column.dropna().unique()
    if 2 * sum(value in labels for value in values) <= len(values):
        return column
    return column.map({value: labels.get(value, as_text(value)) for value in values}).astype(
        "category"
    )


def read_arff(stream: IO[bytes], name: str, request: ReadRequest) -> RawTable:
    """Read Weka's format. A nominal attribute is text, even if its levels are numbers."""
    import arff

    blocks = Utf8Blocks(stream, request.dataset.encoding, name)
    text = b"".join(blocks).decode()
    try:
        # The library has no type for dates, so they are recognised from their text.
        document = arff.loads(_DATE_ATTRIBUTE.sub(r"\1string", text.replace("\r\n", "\n")))
    except (arff.ArffException, ValueError, IndexError) as error:
        raise InputError(f"Cannot read the ARFF file {name}: {error}") from None
    types = dict(document["attributes"])
    frame = pd.DataFrame(document["data"], columns=list(types))
    nominal = {column: "category" for column, levels in types.items() if isinstance(levels, list)}
    return blocks.recorded_in(read_frame(frame.astype(nominal), name, request, "arff"))
