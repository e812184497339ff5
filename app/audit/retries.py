"""Answer a repeated request with what was recorded the first time."""

import orjson
from sqlalchemy import Connection, select

from app.audit.entries import Retry
from app.audit.tables import erasures, payloads
from app.errors import Gone, Invalid


class KeyReused(Invalid):
    """An idempotency key came back with another body."""


def recall(connection: Connection, retry: Retry) -> list[bytes] | None:
    """The stored answers, in order, or None if the key is new."""
    first = connection.execute(
        select(payloads.c.seq, payloads.c.content).where(payloads.c.retry_key == retry.key)
    ).first()
    if first is None:
        return None
    request = orjson.loads(first.content)["request"]
    if request["fingerprint"] != retry.fingerprint:
        raise KeyReused(
            "This Idempotency-Key was already used with another body. "
            "Send the same body to get its answer again, or a new key for a new decision."
        )
    contents = connection.scalars(
        select(payloads.c.content)
        .where(payloads.c.seq.between(first.seq, first.seq + request["rows"] - 1))
        .where(~select(erasures.c.seq).where(erasures.c.seq == payloads.c.seq).exists())
        .order_by(payloads.c.seq)
    ).all()
    if len(contents) < request["rows"]:
        raise Gone("This request was answered, and part of it has since been erased. Its other decisions still stand.")
    return [orjson.dumps(orjson.loads(content)["answer"]) for content in contents]
