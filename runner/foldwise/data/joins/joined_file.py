"""Reading a joined file in batches, all of them in the way that its first batch was in training."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from foldwise.config.limits import Limits
from foldwise.core.columns import present, resolve
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.core.messages import Finding
from foldwise.core.results import State
from foldwise.data.cleaning.base import RuleContext
from foldwise.data.dataset import Dataset
from foldwise.data.formats.frames import content_hash, read_frame
from foldwise.data.formats.raw_table import RawTable, ReadRequest
from foldwise.data.joins.settings import READING_KEYS, Join
from foldwise.data.loading.labelled import with_codebooks
from foldwise.data.loading.new_values import parse_like_training
from foldwise.data.loading.parsed_file import RAGGED, ParsedFile
from foldwise.data.loading.typed_table import TypedTable, read_values
from foldwise.data.sources.batches import read_batches, with_last
from foldwise.data.sources.files import File, locate, reporting_read_errors
from foldwise.data.sources.packaged import embedded_frame
from foldwise.data.values.kinds import column_kinds
from foldwise.data.values.text import RawColumn, with_gaps

_READING_KEY = re.compile(rf"\bdataset\.({'|'.join(READING_KEYS)})\b")


class Batch(NamedTuple):
    """Some rows of a joined file."""

    keys: list[RawColumn]
    """The key's columns: as they were written, or as dates if the rows' keys are dates."""
    frame: pd.DataFrame
    """The values of the other columns."""
    context: RuleContext


class JoinedFile:
    """The file of one join. `learnt` is filled in training, and says how to read it ever after."""

    def __init__(
        self, join: Join, setting: str, dataset: Dataset, limits: Limits, learnt: State
    ) -> None:
        self.join, self.setting, self.learnt = join, setting, learnt
        self.is_training = not learnt
        self.findings: list[Finding] = []
        self.record: State = {}
        """In training, the file's entry in the manifest, once it has all been read."""
        self._keys = join.file_key or join.key
        shared = "missing", "not_missing", "last_year", "this_year"
        self._dataset = Dataset(
            **{key: getattr(dataset, key) for key in shared},
            **{key: getattr(join, key) for key in READING_KEYS},
        )
        with self.naming_own_keys():
            self._dataset.check("dataset")
            self.file = (
                locate(Path(join.path), f"{setting}.path", self._dataset) if join.path else None
            )
        self.name = self.file.name if self.file else join.prefix
        roles = [*self._keys, *filter(None, [join.time])]
        hints = [*roles, *(join.columns or ())]
        self._request = ReadRequest(self._dataset, limits, hints, self._keys, roles)

    def batches(self, dated: Sequence[bool] = (), text: Collection[str] = ()) -> Iterator[Batch]:
        """Read the file.

        Args:
            dated: For each column of the key, whether the rows hold dates in it.
            text: Columns to leave as text.
        """
        from concurrent.futures import ThreadPoolExecutor

        rows = ragged = 0
        with self.naming_own_keys(), ThreadPoolExecutor(1) as pool:
            is_hashed = self.file is not None and self.is_training
            checksum = pool.submit(_checksum, self.file) if self.file and is_hashed else None
            request = replace(self._request, verbatim=[*self._keys, *text])
            for table, is_last in with_last(self._tables(request)):
                batch, file = self._batch(table, is_last, dated, text)
                if not rows:
                    self.record = {"role": "join", **file.manifest_entry()}
                    self.findings += map(self._with_own_keys, file.ledger.findings)
                rows, ragged = rows + len(table.lines), ragged + len(table.ragged)
                yield batch
            if checksum and self.file:
                self.record = {"sha256": checksum.result()} | self.record
                self.record |= {"path": str(self.file.path), "rows": rows}
        if ragged > (self.join.footer or 0):
            template = "{count:row} of {file} had the " + RAGGED + ", and could not be joined."
            self.findings.append(Finding("ragged_rows", template, count=ragged, file=self.name))

    def _tables(self, request: ReadRequest) -> Iterator[RawTable]:
        if self.file is not None:
            return read_batches(self.file, request)
        table = read_frame(embedded_frame(str(self.join.embedded)), self.name, request)
        label = f"embedded:{self.join.embedded}"
        return iter([table.recording(path=label, sha256=content_hash(table))])

    def _batch(
        self, table: RawTable, is_last: bool, dated: Sequence[bool], text: Collection[str]
    ) -> tuple[Batch, ParsedFile]:
        keys = resolve(self._keys, table.columns, f"{self.setting}: {self.name}")
        times = resolve(filter(None, [self.join.time]), table.columns, f"{self.setting}.time")
        dates = [name for name, is_dated in zip(keys, dated, strict=False) if is_dated]
        if "reading" in self.learnt:
            resolve(self.learnt["reading"]["kinds"], table.columns, f"{self.setting}: {self.name}")
            read = self._like_the_first
        else:
            table = with_codebooks(table, self._dataset)
            read = partial(self._as_the_first, keys, [*times, *dates], text)
        columns = dict(table.columns)
        for name in () if self.join.time_format else times:
            columns[name] = _iso_dates(columns[name])
        dataset = self._dataset if is_last else replace(self._dataset, footer=0)
        file = ParsedFile.of(replace(table, columns=columns), dataset, read)
        frame, context = file.raw, file.ledger.context
        context.key = self.setting
        values = [
            frame[min(present([name], frame))].to_numpy()
            if name in dates
            else rows_of(columns[name], frame.index)
            for name in keys
        ]
        return Batch(values, frame, context), file

    def _as_the_first(
        self, keys: Sequence[str], needed: Sequence[str], text: Collection[str], body: RawTable
    ) -> TypedTable:
        """Work out what each column holds, and record that."""
        wanted = self.join.columns
        others = (name for name in body.columns if name not in keys)
        names = (
            others if wanted is None else resolve(wanted, body.columns, f"{self.setting}.columns")
        )
        columns = {name: body.columns[name] for name in (*names, *needed)}
        typed = read_values(replace(body, columns=columns), self._dataset, text)
        if not columns:
            typed = typed._replace(frame=pd.DataFrame(index=range(len(body.columns[keys[0]]))))
        self.learnt["reading"] = {
            "kinds": column_kinds(typed.frame),
            "styles": typed.conventions.styles,
            "conventions": sorted(typed.conventions.adopted),
            "separator": body.how.get("separator"),
            "codebooks": {name: asdict(book) for name, book in body.codebooks.items()},
            "currencies": {},
            "parsed": [],
            "labels": [],
        }
        return typed

    def _like_the_first(self, body: RawTable) -> TypedTable:
        frame, context = parse_like_training(body, self.learnt["reading"], self._dataset)
        for bad in context.bad_cells:
            raise bad.error
        return TypedTable(frame, context.conventions, {})

    def read_only(self, names: Collection[str]) -> None:
        """Leave all but these columns unread from now on."""
        kinds = self.learnt["reading"]["kinds"]
        self.learnt["reading"]["kinds"] = {name: kinds[name] for name in kinds if name in names}

    @contextmanager
    def naming_own_keys(self) -> Iterator[None]:
        """The readers advise keys such as `dataset.separator`. Here they are those of the join."""
        try:
            yield
        except InputError as error:
            fixes = (Fix(tuple(map(self._renamed, fix.overrides))) for fix in error.fixes)
            raise InputError(self._renamed(str(error)), *fixes) from None

    def _with_own_keys(self, finding: Finding) -> Finding:
        return Finding(
            finding.kind, "{text}", harm=finding.harm, text=self._renamed(finding.message)
        )

    def _renamed(self, text: str) -> str:
        return _READING_KEY.sub(rf"{self.setting}.\1", text)


def _checksum(file: File) -> str:
    with reporting_read_errors(file.name):
        return File(file.path).sha256()


def _iso_dates(column: RawColumn) -> RawColumn:
    """The fast path for a log's times, which are too many to parse one distinct value at a time."""
    if not isinstance(column, np.ndarray):
        with suppress(pa.ArrowInvalid):
            is_full = pc.min(pc.binary_length(column)).as_py()
            texts = column if is_full else with_gaps(column, [""])
            return texts.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    return column


def rows_of(column: RawColumn, rows: pd.Index) -> RawColumn:
    return column if len(column) == len(rows) else column.take(rows.to_numpy())
