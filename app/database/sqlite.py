"""SQLite, set up to be durable, erasable and shared by several processes."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine

from app.database.errors import BadDatabase, DatabaseUnavailable

_OWNER_ONLY = 0o600
_SECONDS_BETWEEN_TRIES = 0.001


class SqliteFile:
    def __init__(self, url: URL, timeout: float, *, create: bool) -> None:
        if not url.database or url.database == ":memory:" or url.query:
            raise BadDatabase("A SQLite URL must name a file and nothing more, as in sqlite:///tierline.db.")
        self.path = Path(url.database).expanduser().resolve()
        if not create and not self.path.exists():
            raise BadDatabase(f"There is no database at {self.path}. Set TIERLINE_DATABASE_URL to the service's.")
        self._timeout = timeout
        self._thread_lock = threading.Lock()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock_file = open(f"{self.path}.lock", "ab", opener=_private)  # noqa: SIM115
            # Opening an existing file and closing it again would drop this process's SQLite locks on it.
            if not self.path.exists():
                self.path.touch(_OWNER_ONLY)
        except OSError as problem:
            raise BadDatabase(
                f"Cannot open the database {self.path}: {problem.strerror}. Check the path and its permissions."
            ) from None

    def engine(self, **pool: int | float) -> Engine:
        return create_engine(f"sqlite:///{self.path}", creator=self.connect, hide_parameters=True, **pool)

    def connect(self) -> sqlite3.Connection:
        """Transactions are begun explicitly, because the driver would leave out reads and DDL."""
        connection = sqlite3.connect(
            self.path, timeout=self._timeout, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
            "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864;"
        )
        return connection

    @contextmanager
    def locked(self, *, patient: bool = False) -> Iterator[None]:
        """Take turns at writing. SQLite's own lock backs off by sleeping, which starves a writer for seconds."""
        deadline = time.monotonic() + self._timeout
        if not self._thread_lock.acquire(timeout=-1 if patient else self._timeout):
            raise DatabaseUnavailable("it is locked")
        try:
            while not self._take_file_lock(patient):
                if time.monotonic() > deadline:
                    raise DatabaseUnavailable("it is locked by another process")
                time.sleep(_SECONDS_BETWEEN_TRIES)
            try:
                yield
            finally:
                fcntl.flock(self._lock_file, fcntl.LOCK_UN)
        finally:
            self._thread_lock.release()

    def empty_log(self) -> bool:
        """Move the write-ahead log into the file and cut it to nothing. False if a reader would not let go."""
        deadline = time.monotonic() + self._timeout
        connection = self.connect()
        try:
            # Decisions wait while the lock is held, so wait for readers in short turns.
            connection.execute("PRAGMA busy_timeout = 20")
            while time.monotonic() < deadline:
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                with self.locked():
                    if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                        return True
                time.sleep(0.1)
            return False
        finally:
            connection.close()

    def close(self) -> None:
        self._lock_file.close()

    def _take_file_lock(self, wait: bool) -> bool:
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, _OWNER_ONLY)
