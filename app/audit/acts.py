"""Governance acts: who did what and why, on the same chain as the decisions."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

import orjson
from pydantic import BaseModel
from sqlalchemy import Connection, select

from app.audit.append import append
from app.audit.entries import DECISION, WHAT_IF, seal
from app.audit.pages import Search, find_ids
from app.audit.stamps import new_stamp
from app.audit.tables import chain


class Act(BaseModel):
    seq: int
    id: str
    at: datetime
    kind: str
    holder: str
    model: str | None
    version: int | None
    subject: str | None
    reason: str | None = None
    details: dict[str, Any] = {}


def record_act(
    connection: Connection,
    kind: str,
    holder: str,
    *,
    reason: str | None = None,
    model: str | None = None,
    version: int | None = None,
    subject: str | None = None,
    details: Mapping[str, Any] | None = None,
    personal: Mapping[str, Any] | None = None,
    application_id: str | None = None,
) -> Act:
    """Append an act inside `Database.write`, so that it commits with the change that it describes.

    Only `personal` can ever be erased, so nothing else may hold an applicant's data.
    """
    public = {"reason": reason, "details": details or {}}
    entry = seal(
        new_stamp(),
        kind,
        holder,
        model,
        version,
        subject=subject,
        public=public,
        personal=personal,
        application_id=application_id,
    )
    return read_act(append(connection, [entry]), entry.body)


def list_acts(
    connection: Connection,
    *,
    kinds: Collection[str] | None = None,
    model: str | None = None,
    version: int | None = None,
    holder: str | None = None,
    before: str | None = None,
    limit: int = 1000,
) -> list[Act]:
    """The latest acts, newest first. `before` is the id of the last act of the previous page."""
    search = Search(kinds, (DECISION, WHAT_IF), model=model, version=version, holder=holder, before=before)
    ids = find_ids(connection, search, limit)
    rows = connection.execute(select(chain.c.seq, chain.c.body).where(chain.c.id.in_(ids)).order_by(chain.c.id.desc()))
    return [read_act(*row) for row in rows]


def read_act(seq: int, body: bytes) -> Act:
    return Act(seq=seq, **orjson.loads(body))
