"""Finished pieces of an unfinished run, and the lock that keeps a second process out."""

from __future__ import annotations

import io
import sqlite3
import threading
from pathlib import Path

from runner.core.arrays import Arrays
from runner.core.errors import InputError
from runner.core.lazy import np

_NAME = "checkpoint.db"

STORAGE_ERRORS = (OSError, sqlite3.Error)
"""What a full or failing disk raises."""


class Checkpoint:
    """`Checkpoints` in SQLite, which survives a kill at any moment and locks on any platform."""

    def __init__(self, folder: Path) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect(
            folder / _NAME, timeout=0, isolation_level=None, check_same_thread=False
        )
        try:
            self._database.executescript(
                "PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=OFF; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS done (name TEXT PRIMARY KEY, result BLOB); COMMIT;"
            )
        except sqlite3.OperationalError as error:
            self._database.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(f"Another process is working on {folder}. Wait for it.") from None
        self._names = {name for (name,) in self._database.execute("SELECT name FROM done")}

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Arrays:
        with self._lock:
            [(blob,)] = self._database.execute("SELECT result FROM done WHERE name = ?", [name])
        file = io.BytesIO(blob)
        return {key: np.load(file) for key in np.load(file).tolist()}

    def __setitem__(self, name: str, result: Arrays) -> None:
        file = io.BytesIO()
        for array in np.array(list(result), dtype=str), *result.values():
            np.save(file, array, allow_pickle=False)
        with self._lock:
            self._database.execute("REPLACE INTO done VALUES (?, ?)", [name, file.getbuffer()])
            self._names.add(name)

    def close(self) -> None:
        with self._lock:
            self._database.close()


def discard_checkpoint(folder: Path) -> None:
    for name in _NAME, f"{_NAME}-journal":
        (folder / name).unlink(missing_ok=True)
