"""Link entries to the chain and store them, on the driver's own connection and in few statements."""

import sqlite3
from collections.abc import Sequence
from functools import cache
from itertools import chain as flatten
from typing import Any

import orjson
from sqlalchemy import Connection

from app.audit.entries import COLUMNS, Entry, link

_N_COLUMNS = len(COLUMNS)
_BODY = Entry._fields.index("body")
_CHAIN = f"chain (seq, {', '.join(COLUMNS)}, hash, body)"
_PAYLOADS = "payloads (seq, salt, application_key, retry_key, content)"
_ROWS_PER_INSERT = 64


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
    [(seq, previous)] = driver.execute("SELECT seq, hash FROM chain_head").fetchall()
    rows, payloads = [], []
    for entry in entries:
        seq, previous = seq + 1, link(previous, entry.body)
        rows.append((seq, *entry[:_N_COLUMNS], previous, entry.body))
        if entry.content is not None:
            payloads.append((seq, *entry[_N_COLUMNS:_BODY], entry.content))
    # Not `executemany`, which would queue for the interpreter behind the event loop after every row.
    for table, values in ((_CHAIN, rows), (_PAYLOADS, payloads)):
        for start in range(0, len(values), _ROWS_PER_INSERT):
            part = values[start : start + _ROWS_PER_INSERT]
            driver.execute(_insert(table, len(part[0]), len(part)), list(flatten.from_iterable(part)))
    return seq


@cache
def _insert(table: str, width: int, height: int) -> str:
    row = f"({', '.join('?' * width)})"
    return f"INSERT INTO {table} VALUES {', '.join([row] * height)}"
