"""Finished pieces of an unfinished run, and the lock that keeps a second process out."""

from __future__ import annotations

import io
import logging
import sqlite3
import threading
import zlib
from pathlib import Path

from foldwise.core.arrays import Arrays
from foldwise.core.errors import InputError
from foldwise.core.lazy import np

log = logging.getLogger(__name__)
_NAME = "checkpoint.db"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
STORAGE_ERRORS = (OSError, sqlite3.Error)
"""The exceptions that a full or failing disk raises."""


class Checkpoint:
    """`Checkpoints` stored in SQLite, which survives a kill at any moment and has portable
    locking."""

    def __init__(self, folder: Path) -> None:
        self._lock = threading.Lock()
        if not self._open(folder):
            log.warning("%s is damaged, so the work in it is done again.", folder / _NAME)
            discard_checkpoint(folder)
            self._open(folder)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Arrays:
        with self._lock:
            [(blob,)] = self._database.execute("SELECT result FROM pieces WHERE name = ?", [name])
        file = io.BytesIO(blob)
        return {key: np.load(file) for key in np.load(file).tolist()}

    def __setitem__(self, name: str, result: Arrays) -> None:
        file = io.BytesIO()
        for array in np.array(list(result), dtype=str), *result.values():
            np.save(file, array, allow_pickle=False)
        piece = name, file.getbuffer(), zlib.crc32(file.getbuffer(), zlib.crc32(name.encode()))
        with self._lock:
            self._database.execute("REPLACE INTO pieces VALUES (?, ?, ?)", piece)
            self._names.add(name)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _open(self, folder: Path) -> bool:
        """Open and lock the database, and return whether it is intact. A damaged one is left
        closed."""
        database = self._database = sqlite3.connect(
            folder / _NAME, timeout=0, isolation_level=None, check_same_thread=False
        )
        database.text_factory = lambda text: text.decode(errors="replace")
        try:
            database.executescript(
                "PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=OFF; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS pieces (name TEXT PRIMARY KEY, result BLOB, crc INT);"
                "COMMIT;"
            )
            self._names = {name for (name,) in database.execute("SELECT name FROM pieces")}
            # SQLite checks its own structure, but not what the pieces hold.
            is_intact = database.execute("PRAGMA integrity_check").fetchone() == ("ok",) and all(
                zlib.crc32(result, zlib.crc32(name.encode())) == crc
                for name, result, crc in database.execute("SELECT * FROM pieces")
            )
        except sqlite3.DatabaseError as error:
            database.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"Another process is working on {folder}. Wait for it.") from None
            if error.sqlite_errorcode not in _DAMAGE:
                raise
            return False
        if not is_intact:
            database.close()
        return is_intact


def discard_checkpoint(folder: Path) -> None:
    for name in _NAME, f"{_NAME}-journal":
        (folder / name).unlink(missing_ok=True)
