import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.core.errors import InputError
from foldwise.store import tables
from foldwise.store.checkpoint import Checkpoint
from foldwise.store.files import claim_folder, write_file
from foldwise.store.folder import Folder
from foldwise.store.states import read_arrays, read_state, state_files
from foldwise.store.tables import read_table, to_csv

TEXT = st.text(st.sampled_from("=+-@'\t\r\n,\" a1.é"), min_size=1, max_size=6)


@given(TEXT, st.lists(st.tuples(TEXT, st.floats(allow_nan=False)), min_size=1, max_size=5))
def test_tables_come_back_unchanged_and_hold_no_formula(name, rows):
    texts, numbers = map(list, zip(*rows, strict=True))
    content, schema = to_csv({name: texts, "number": numbers})
    assert read_table(content, schema).to_pydict() == {name: texts, "number": numbers}
    for text, _ in csv.reader(io.StringIO(content.decode(), newline="")):
        if text[0] in "=+-@\t\r":
            assert np.isfinite(float(text.replace(",", ".")))


def test_text_that_looks_like_numbers_stays_text():
    content, schema = to_csv({"id": ["007", "NA", "1e3"]})
    assert read_table(content, schema)["id"].to_pylist() == ["007", "NA", "1e3"]


def test_a_long_column_of_few_floats_is_written_as_any_other(monkeypatch):
    table = {"few": np.tile([-0.1, 1e-7, np.nan, 3.0, 0.0, -0.0], 50), "row": np.arange(300)}
    plain = tables.to_csv(table)
    monkeypatch.setattr(tables, "_BLOCK_ROWS", 64)
    assert tables.to_csv(table) == plain


def test_states_come_back_and_refuse_objects():
    state = {"a": [np.arange(3.0), {"b": b"\x00\xff"}], "c": np.float64(0.1)}
    files = state_files("s", state)
    back = read_state(files["s.json"], read_arrays(files["s.npz"]))
    assert (back["a"][0].tolist(), back["a"][1], back["c"]) == ([0, 1, 2], {"b": b"\x00\xff"}, 0.1)
    with pytest.raises(ValueError, match="allow_pickle"):
        state_files("s", {"a": np.array([object()])})


def test_runs_that_start_together_get_different_folders():
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(lambda _: claim_folder(None, Path("outputs")), range(40)))
    assert len(set(folders)) == 40


def test_a_folder_that_holds_anything_is_left_alone():
    Path("mine").mkdir()
    Path("mine/.hidden").write_text("")
    with pytest.raises(InputError, match="already holds files"):
        claim_folder(Path("mine"), Path())
    with pytest.raises(InputError, match="Cannot write to"):
        claim_folder(Path("mine/.hidden/run"), Path())
    assert [path.name for path in Path("mine").iterdir()] == [".hidden"]


def test_a_failed_write_leaves_the_old_file(monkeypatch):
    def disk_full(path, target):
        raise OSError(28, "No space left on device")

    write_file(Path("a"), "old")
    monkeypatch.setattr(Path, "replace", disk_full)
    with pytest.raises(OSError, match="No space"):
        write_file(Path("a"), "new")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a": "old"}


def test_a_checkpoint_locks_and_remembers():
    first = Checkpoint(Path())
    first["fold 1"] = {"a/b": np.arange(3), "text": np.array("é")}
    with pytest.raises(InputError, match="Another process"):
        Checkpoint(Path())
    first.close()
    second = Checkpoint(Path())
    assert "fold 2" not in second
    assert {key: value.tolist() for key, value in second["fold 1"].items()} == {
        "a/b": [0, 1, 2],
        "text": "é",
    }
    second.close()


def test_a_newer_format_is_refused_by_name():
    Path("manifest.json").write_text(json.dumps({"format": 4}))
    with pytest.raises(InputError, match="has format 4"):
        Folder(".")
