"""Writing a long table in pieces, as CSV or Parquet, so that it appears whole or not at all."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TypeAlias

from foldwise.core.errors import InputError
from foldwise.core.lazy import pa, pd
from foldwise.store.folder import Folder
from foldwise.store.tables import to_csv

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_OTHER_SUFFIXES = (".xlsx", ".xls", ".ods", ".gz", ".zip", ".json")
_JUDGED_ROWS = 5_000
Piece: TypeAlias = "bytes | pa.Table"


def check_output(output: Path, run: Folder, *inputs: Path, takes_parquet: bool = False) -> None:
    """Refuse an output of the wrong format, or one that would overwrite an input or the run."""
    refused = _OTHER_SUFFIXES if takes_parquet else (*_OTHER_SUFFIXES, *PARQUET_SUFFIXES)
    if output.suffix.lower() in refused:
        formats = "CSV or Parquet" if takes_parquet else "CSV"
        raise InputError(f"-o writes {formats}, so name it {output.with_suffix('.csv')}.")
    folders = [path.resolve() for path in inputs if path.is_dir()]
    if any(map(output.resolve().is_relative_to, folders)):
        raise InputError(f"-o {output} would become a part of the input. Write it somewhere else.")
    if not output.exists() or (takes_parquet and folders and not output.suffix):
        return
    if not output.is_file():
        raise InputError(f"-o {output} is not a file. Name a CSV file, or leave out -o to print.")
    kept = [*inputs, *(Path(file["path"]) for file in run.manifest.get("data", ()))]
    kept += [run.path / f"{name}.csv" for name in run.table_names]
    kept += [path for path in run.path.rglob("*") if path.suffix != ".csv"]
    if any(path.exists() and output.samefile(path) for path in kept):
        raise InputError(
            f"-o {output} would overwrite the input or a file of the run. Name another file."
        )


@dataclass(frozen=True)
class TableOutput:
    """A file, a folder of parts, or with no `path` the standard output."""

    path: Path | None
    is_parquet: bool = False
    is_folder: bool = False

    def piece(self, table: pd.DataFrame, is_first: bool) -> Piece:
        """Format some of the rows. This is the slow step, and may run on any thread or worker."""
        if not self.is_parquet:
            return to_csv(table, has_header=is_first or self.is_folder).content
        columns = (pa.array(values, from_pandas=True) for _, values in table.items())
        # A column that is empty in the first piece may hold text later.
        typed = [own.cast(pa.large_string()) if own.type == pa.null() else own for own in columns]
        return pa.table(typed, names=[str(name) for name in table])

    def write(self, pieces: Iterable[Piece]) -> None:
        """Write all the pieces. If they end in an exception, nothing is left or printed."""
        if self.path is None:
            _print(pieces)
            return
        with _appearing_whole(self.path) as partial:
            if not self.is_folder:
                self._write_file(partial, pieces)
                return
            partial.mkdir()
            suffix = ".parquet" if self.is_parquet else ".csv"
            for number, piece in enumerate(_alike(pieces) if self.is_parquet else pieces):
                self._write_file(partial / f"part-{number:05}{suffix}", [piece])

    def _write_file(self, path: Path, pieces: Iterable[Piece]) -> None:
        with path.open("xb") as file:
            if self.is_parquet:
                from pyarrow import parquet

                first = next(tables := _alike(pieces))
                repeated = [name for name in first.column_names if _repeats(first[name])]
                with parquet.ParquetWriter(file, first.schema, use_dictionary=repeated) as writer:
                    for table in chain([first], tables):
                        writer.write_table(table)
            else:
                file.writelines(pieces)
            # After a power cut, the name must not lead to rows that never reached the disk.
            file.flush()
            os.fsync(file.fileno())


def _repeats(column: pa.ChunkedArray) -> bool:
    """Whether a dictionary suits a column. For measurements it costs time and saves no room."""
    if not pa.types.is_floating(column.type):
        return True
    start = column[:_JUDGED_ROWS].cast(pa.float64())
    return bool(2 * len(start.unique()) < len(start))


@contextmanager
def _appearing_whole(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, and move it into place. Two jobs never share one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", f".{path.name[:100]}.", path.parent) as folder:
        yield (partial := Path(folder, "rows.partial"))
        if path.is_dir():
            path.rmdir()
        partial.replace(path)


def _print(pieces: Iterable[bytes]) -> None:
    """The reader of a pipe cannot tell a failure from the end, so the rows wait in a file."""
    with TemporaryFile() as spool:
        spool.writelines(pieces)
        spool.seek(0)
        shutil.copyfileobj(io.TextIOWrapper(spool, "utf-8", newline=""), sys.stdout)


def _alike(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Give every table the types of the first."""
    schema = None
    for table in tables:
        schema = schema or table.schema
        try:
            yield table.cast(schema)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(
                f"The parts of the input differ in their types ({error}), so they cannot make one "
                "Parquet table. Write CSV, or score the parts one by one."
            ) from None
