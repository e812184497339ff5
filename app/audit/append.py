"""Link entries to the chain and store them, on the driver's own connection and in few statements."""

import sqlite3
from collections.abc import Sequence
from functools import cache
from typing import Any

import orjson
from sqlalchemy import Connection

from app.audit.entries import Entry, link

ROWS_PER_INSERT = 64
_BODY = Entry._fields.index("body")


def append(connection: Connection, entries: Sequence[Entry]) -> int:
    """Append inside `Database.write`, and return the last entry's sequence number."""
    driver: Any = connection.connection.driver_connection
    return (append_sqlite if connection.dialect.name == "sqlite" else append_postgresql)(driver, entries)


def append_postgresql(driver: Any, entries: Sequence[Entry]) -> int:
    fields = orjson.dumps([entry[:_BODY] for entry in entries]).decode()
    bodies, contents = [entry.body for entry in entries], [entry.content for entry in entries]
    call = "SELECT chain_append(%t::jsonb, %b::bytea[], %b::bytea[])"
    return driver.execute(call, (fields, bodies, contents), prepare=True).fetchone()[0]


def append_sqlite(driver: sqlite3.Connection, entries: Sequence[Entry]) -> int:
    """Call it under the file's lock. Up to `ROWS_PER_INSERT` entries are one statement, and need no transaction.

    After each statement this thread queues for the interpreter behind the event loop, so `executemany`, or even a
    separate COMMIT, would cost more than the writing does.
    """
    [(seq, previous)] = driver.execute("SELECT seq, hash FROM chain_head").fetchall()
    for start in range(0, len(entries), ROWS_PER_INSERT):
        part = entries[start : start + ROWS_PER_INSERT]
        values: list[object] = []
        for entry in part:
            seq, previous = seq + 1, link(previous, entry.body)
            values += seq, previous
            values += entry
        driver.execute(_insert(len(part)), values)
    return seq


@cache
def _insert(rows: int) -> str:
    row = f"({', '.join('?' * (2 + len(Entry._fields)))})"
    return f"INSERT INTO chain_intake VALUES {', '.join([row] * rows)}"
