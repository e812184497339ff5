"""Find the newest rows that match any mix of filters, in a time that does not grow with the chain.

An index for each filter would slow every decision. Instead a row's *segment* joins its kind, model, version, tier,
action and holder, and one index covers (segment, id). There are few segments, so a search hops through the index
to list them, keeps those that match, and takes the newest ids from each.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, text

from app.audit.stamps import first_id_at

_SEGMENTS = text("""
    WITH RECURSIVE hop (segment) AS (
        SELECT min(segment) FROM chain
        UNION ALL
        SELECT (SELECT min(segment) FROM chain WHERE segment > hop.segment) FROM hop WHERE segment IS NOT NULL
    )
    SELECT segment FROM hop WHERE segment IS NOT NULL
""")
# SQLite leaves each segment of an IN list as soon as its rows can no longer make the page. PostgreSQL must be told to,
# and only a range on both columns keeps its planner from walking the index of ids instead.
_NEWEST = {
    "sqlite": text("""
        SELECT id FROM chain INDEXED BY chain_by_segment
        WHERE segment IN (SELECT value FROM json_each(:segments)) AND id >= :low AND id < :high
        ORDER BY id DESC LIMIT :limit
    """),
    "postgresql": text("""
        SELECT newest.id FROM json_array_elements_text(CAST(:segments AS json)) AS wanted (segment), LATERAL (
            SELECT id FROM chain
            WHERE segment >= wanted.segment AND segment <= wanted.segment AND id >= :low AND id < :high
            ORDER BY segment DESC, id DESC LIMIT :limit
        ) AS newest
        ORDER BY newest.id DESC LIMIT :limit
    """),
}
_COUNTS = {
    "sqlite": text("""
        SELECT value, (SELECT count(*) FROM chain WHERE segment = value AND id >= :low AND id < :high)
        FROM json_each(:segments)
    """),
    "postgresql": text("""
        SELECT value, (SELECT count(*) FROM chain WHERE segment = value AND id >= :low AND id < :high)
        FROM json_array_elements_text(CAST(:segments AS json))
    """),
}
_AFTER_EVERY_ID = "g"


class Segment(NamedTuple):
    """What a row lacks is an empty string here."""

    kind: str
    model: str
    version: str
    tier: str
    action: str
    holder: str


@dataclass(frozen=True)
class Search:
    kinds: Collection[str] | None = None
    except_kinds: Collection[str] = ()
    model: str | None = None
    version: int | None = None
    tier: str | None = None
    action: str | None = None
    holder: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """The first moment that is left out."""
    before: str | None = None
    """The first id that is left out."""

    @property
    def id_range(self) -> tuple[str, str]:
        high = first_id_at(self.until) if self.until else _AFTER_EVERY_ID
        return first_id_at(self.since) if self.since else "", min(high, self.before or high)

    def matches(self, segment: Segment) -> bool:
        if segment.kind in self.except_kinds or (self.kinds is not None and segment.kind not in self.kinds):
            return False
        wanted = (self.model, self.version, self.tier, self.action, self.holder)
        return all(value is None or str(value) == found for value, found in zip(wanted, segment[1:], strict=True))


def find_ids(connection: Connection, search: Search, limit: int) -> list[str]:
    """Newest first."""
    return list(connection.scalars(_NEWEST[connection.dialect.name], {**_bind(connection, search), "limit": limit}))


def count_by_segment(connection: Connection, search: Search) -> dict[Segment, int]:
    """Counted in the index alone, without reading a row."""
    rows = connection.execute(_COUNTS[connection.dialect.name], _bind(connection, search))
    return {parse_segment(segment): count for segment, count in rows if count}


def parse_segment(segment: str) -> Segment:
    return Segment(*segment.split("/", len(Segment._fields) - 1))


def _bind(connection: Connection, search: Search) -> dict[str, str]:
    segments = [segment for segment in connection.scalars(_SEGMENTS) if search.matches(parse_segment(segment))]
    low, high = search.id_range
    return {"segments": orjson.dumps(segments).decode(), "low": low, "high": high}
