"""Turn a driver's errors into ones that are safe to show and to log.

A driver's message can quote the row that it refused, so only a connection failure's is ever passed on.
"""

import sqlite3

from sqlalchemy.exc import TimeoutError as PoolTimeout

from app.errors import Unavailable
from tierline.errors import TierlineError

# PostgreSQL's classes for connections, rolled-back transactions, resources, locks, shutdowns, disks and its own
# failures (a full disk can be one); then a read-only server, and a transaction that sat idle for too long.
_PASSING_STATES = ("08", "40", "53", "55", "57", "58", "XX", "25006", "25P03")
_CONNECTION_FAILURES = ("OperationalError", "ConnectionTimeout", "InterfaceError")
_STATE_WORDS = {"53100": "its disk is full", "55P03": "it is locked", "57014": "a statement took too long"}
_SQLITE_WORDS = {
    sqlite3.SQLITE_BUSY: "it is locked",
    sqlite3.SQLITE_LOCKED: "it is locked",
    sqlite3.SQLITE_PROTOCOL: "it is locked",
    sqlite3.SQLITE_FULL: "its disk is full",
    sqlite3.SQLITE_IOERR: "its disk cannot be read or written",
    sqlite3.SQLITE_READONLY: "its file or folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "its file cannot be opened",
    sqlite3.SQLITE_NOTADB: "its file is not a SQLite database",
    sqlite3.SQLITE_CORRUPT: "its file is damaged and must be restored from a backup",
}


class DatabaseUnavailable(Unavailable):
    """The database cannot be reached or written just now. A write may or may not have happened."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"The database is unavailable: {self.cause}. Try again, with the same Idempotency-Key if there was one."


class BadDatabase(TierlineError):
    """The URL does not lead to a database that this release can use."""


class StatementRefused(TierlineError):
    """The database refused a statement, and its transaction stored nothing."""


def explain(error: BaseException) -> TierlineError:
    """`error` comes from SQLAlchemy or from either driver."""
    cause = getattr(error, "orig", None) or error
    code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None)
    if words := _SQLITE_WORDS.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF):
        return DatabaseUnavailable(words)
    if isinstance(cause, PoolTimeout):
        return DatabaseUnavailable("all of its connections are busy")
    if code and code.startswith(_PASSING_STATES):
        return DatabaseUnavailable(_STATE_WORDS.get(code, f"PostgreSQL answered {code}"))
    # By name, so that a service on SQLite never loads PostgreSQL's driver.
    if not code and not isinstance(cause, sqlite3.Error) and type(cause).__name__ in _CONNECTION_FAILURES:
        return DatabaseUnavailable(str(cause).partition("\n")[0].rstrip(". "))
    return StatementRefused(f"The database refused a statement ({code or type(cause).__name__}) and stored nothing.")
