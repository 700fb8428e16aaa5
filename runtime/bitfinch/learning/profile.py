"""The profile: one SQLite file with the feedback log, and saved states that spare replaying all of it."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from bitfinch.errors import BitfinchError
from bitfinch.files import FilePath
from bitfinch.learning.feedback import Feedback

APPLICATION_ID, VERSION = int.from_bytes(b"finc", "big"), 1
WAIT_SECONDS = 10.0
KEPT_SNAPSHOTS = 2  # so that undoing past the newest does not replay from the start
_SCHEMA = [
    "CREATE TABLE base (identity TEXT NOT NULL)",
    "CREATE TABLE feedback (id INTEGER PRIMARY KEY AUTOINCREMENT, entry TEXT NOT NULL, crc INTEGER, reason TEXT)",
    "CREATE TABLE snapshots (last_id INTEGER PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE published (last_id INTEGER PRIMARY KEY, content BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
]
_LABEL = str | int | float | None
_STORED: dict[str, Any] = {
    "time": float | int,
    "row": list | dict,
    "label": _LABEL,
    "wrong": _LABEL,
    "new_class": bool,
    "guarded": bool,
}


class Profile:
    """Callers take turns, and work inside `reading` or `writing`."""

    def __init__(self, path: FilePath, identity: str, create: bool) -> None:
        self.path = path
        try:
            if create:
                with suppress(FileExistsError):  # opening one that exists would drop this process's locks on it
                    os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL, 0o600))
            if not Path(path).is_file():
                raise BitfinchError(f"there is no profile {path}; `bitfinch learn` or a Learner makes one")
        except OSError as error:
            raise BitfinchError(f"cannot open the profile {path}: {error.strerror}") from None
        with self._explained():
            uri = f"{Path(path).absolute().as_uri()}?mode=rw"
            for locking in ("NORMAL", "EXCLUSIVE"):  # sharing needs a 32 KiB file, for which a full disk has no room
                self._db = sqlite3.connect(
                    uri, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
                )
                try:
                    self._db.executescript(f"PRAGMA locking_mode = {locking}; SELECT count(*) FROM sqlite_master")
                    self._prepare(identity)
                    return
                except BaseException as error:
                    self._db.close()
                    if locking == "EXCLUSIVE" or "IOERR_SHM" not in getattr(error, "sqlite_errorname", ""):
                        raise

    def _prepare(self, identity: str) -> None:
        with self.reading():
            empty = self._is_empty()
            if not empty and self._one("PRAGMA application_id") != APPLICATION_ID:
                raise BitfinchError(f"{self.path} is a database, but not a bitfinch profile")
            if self._one("PRAGMA user_version") > VERSION:
                raise BitfinchError(f"{self.path} has a newer format than this bitfinch reads. Upgrade bitfinch")
        with self._explained():
            for setting in ("synchronous = FULL", "secure_delete = ON", "cache_size = -512", "cache_spill = OFF"):
                self._db.execute(f"PRAGMA {setting}")
            if empty:
                with suppress(OSError):  # it may have been made by `touch`, or lie where there are no modes (FAT)
                    os.chmod(self.path, 0o600)
                # Small pages, because each feedback rewrites three of them.
                self._db.executescript("PRAGMA page_size = 1024; PRAGMA journal_mode = WAL")
        if empty:
            with self.writing():
                if self._is_empty():  # another process may have been first
                    for statement in _SCHEMA:
                        self._db.execute(statement)
                    self._db.execute("INSERT INTO base VALUES (?)", [identity])

    def close(self) -> None:
        self._db.close()

    def damaged(self, cause: object) -> BitfinchError:
        return BitfinchError(f"the profile {self.path} is damaged, or is not a profile: {cause}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith("SQLITE_BUSY"):
                raise BitfinchError(f"the profile {self.path} is busy: another program is using it") from None
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise BitfinchError(f"cannot write the profile {self.path}: {error}. Is the disk full?") from None
            raise self.damaged(error) from None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._explained(), self._db:
            self._db.execute(begin)
            yield

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[None]:
        """All is on disk when this ends, or none of it. Other writers wait meanwhile."""
        return self._transaction("BEGIN IMMEDIATE")

    def _one(self, query: str, *values: object) -> Any:
        return (self._db.execute(query, values).fetchone() or [None])[0]

    def _is_empty(self) -> bool:
        return not self._one("SELECT count(*) FROM sqlite_master")

    def check(self) -> None:
        if (verdict := self._one("PRAGMA quick_check(1)")) != "ok":
            raise self.damaged(verdict.splitlines()[-1])
        for number, entry, crc in self._db.execute("SELECT id, CAST(entry AS BLOB), crc FROM feedback"):
            self._check_entry(number, entry, crc)

    def _check_entry(self, number: int, entry: object, crc: int) -> None:
        if not isinstance(entry, bytes) or zlib.crc32(entry) != crc:
            raise self.damaged(f"feedback {number} is altered")

    @property
    def identity(self) -> str:
        return str(self._one("SELECT identity FROM base"))

    @property
    def revision(self) -> int:
        """Changes when another connection has written."""
        return int(self._one("PRAGMA data_version"))

    @property
    def last_id(self) -> int:
        return int(self._one("SELECT max(id) FROM feedback") or 0)

    def id_from_end(self, place: int) -> int:
        return int(self._one("SELECT id FROM feedback ORDER BY id DESC LIMIT 1 OFFSET ?", place - 1) or 0)

    def entries(self, after: int = 0, most: int = 64) -> list[Feedback]:
        query, found = "SELECT id, CAST(entry AS BLOB), crc, reason FROM feedback WHERE id > ? ORDER BY id LIMIT ?", []
        for number, entry, crc, reason in self._db.execute(query, [after, most]).fetchall():
            self._check_entry(number, entry, crc)
            found.append(self._feedback(number, entry, reason))
        return found

    def _feedback(self, number: int, entry: bytes, reason: object) -> Feedback:
        with suppress(TypeError, ValueError, RecursionError):
            one = Feedback(number, reason=reason, **json.loads(entry))  # type: ignore[arg-type]
            if isinstance(reason, str | None) and all(isinstance(getattr(one, k), kind) for k, kind in _STORED.items()):
                return one
        raise self.damaged(f"feedback {number} makes no sense")

    def scan(self, after: int = 0) -> Iterator[Feedback]:
        while page := self.entries(after):
            yield from page
            after = page[-1].id

    def put(self, feedback: Feedback) -> Feedback:
        """Append, if its id is 0, or else replace."""
        entry = json.dumps({name: getattr(feedback, name) for name in _STORED}, separators=(",", ":"))
        values = [feedback.id or None, entry, zlib.crc32(entry.encode()), feedback.reason]
        return feedback._replace(
            id=self._db.execute("REPLACE INTO feedback VALUES (?, ?, ?, ?)", values).lastrowid or 0
        )

    def delete(self, first: int, last: int) -> None:
        self._db.execute("DELETE FROM feedback WHERE id BETWEEN ? AND ?", [first, last])

    def drop_states(self, since: int) -> None:
        """Those that have learned from this feedback or a later one."""
        self._db.execute("DELETE FROM snapshots WHERE last_id >= ?", [since])
        self._db.execute("DELETE FROM published")

    def rebase(self, identity: str) -> None:
        self.drop_states(0)
        self._db.execute("UPDATE base SET identity = ?", [identity])

    def snapshot(self) -> tuple[int, bytes | None]:
        """The newest, and the last feedback that it has learned from."""
        found = self._db.execute("SELECT last_id, content FROM snapshots ORDER BY last_id DESC LIMIT 1").fetchone()
        return found or (0, None)

    def put_snapshot(self, last_id: int, content: bytes) -> None:
        kept = "SELECT last_id FROM snapshots WHERE last_id < ? ORDER BY last_id DESC LIMIT ?"
        self._db.execute(f"DELETE FROM snapshots WHERE last_id NOT IN ({kept})", [last_id, KEPT_SNAPSHOTS - 1])
        self._db.execute("DELETE FROM published")
        self._db.execute("INSERT INTO snapshots VALUES (?, zeroblob(?))", [last_id, len(content)])
        with self._db.blobopen("snapshots", "content", last_id) as blob:  # an INSERT would copy it twice in memory
            blob.write(content)

    def published(self) -> bytes | None:
        """The personalised model, if the one that was saved is up to date."""
        content: bytes | None = self._one("SELECT content FROM published WHERE last_id = ?", self.last_id)
        return content

    def put_published(self, content: bytes) -> None:
        self._db.execute("DELETE FROM published")
        self._db.execute("INSERT INTO published VALUES (?, ?)", [self.last_id, content])

    def erase(self) -> None:
        """Deleted content is zeroed in new pages. This writes them over the old ones, and empties SQLite's log."""
        with self._explained():
            if self._one("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise BitfinchError(
                    f"the feedback is removed, but stays on disk until the other program that reads {self.path} ends"
                )
