"""Create, list, rotate and revoke keys. A key is shown once; only its SHA-256 is stored."""

import re
import secrets
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, insert, or_, select, update

from app.audit.acts import record_act
from app.database.connection import Database
from app.errors import Conflict, Invalid, NotFound
from app.keys.roles import Actor, Role
from app.keys.tables import keys

MAX_GRACE_HOURS = 24 * 30
KEY_CREATED, KEY_ROTATED, KEY_REVOKED = "key_created", "key_rotated", "key_revoked"
_HOLDER = re.compile(r"\w[\w.@+' -]{0,99}")


class BadHolder(Invalid):
    pass


class UnknownKey(NotFound):
    pass


class KeyEnded(Conflict):
    pass


class Key(BaseModel):
    id: str
    holder: str
    role: Role
    issuers: list[str]
    created_at: datetime
    ends_at: datetime | None
    active: bool


class NewKey(Key):
    key: str


def digest(key: str) -> str:
    # A key has 256 random bits, so a slow password hash would add nothing.
    return sha256(key.encode(errors="replace")).hexdigest()


def is_active() -> ColumnElement[bool]:
    return or_(keys.c.ends_at.is_(None), keys.c.ends_at > datetime.now(UTC))


def create_key(database: Database, actor: Actor, holder: str, role: Role, reason: str | None = None) -> NewKey:
    # One spelling for each holder, or "Risk-Team" could approve what "risk-team" registered.
    holder = " ".join(holder.split()).lower()
    if not _HOLDER.fullmatch(holder):
        raise BadHolder("A holder's name has up to 100 letters, digits, spaces and . _ @ + ' -, such as risk-team.")
    with database.write() as connection:
        key = _issue(connection, actor, holder, role, [])
        record_act(connection, KEY_CREATED, actor.holder, reason=reason, details=_details(key))
    return key


def rotate_key(database: Database, actor: Actor, key_id: str, reason: str, grace_hours: float = 0) -> NewKey:
    """Replace a key. The old one works for `grace_hours` more, so that its users can move over."""
    with database.write() as connection:
        old = _active_key(connection, key_id)
        ends_at = datetime.now(UTC) + timedelta(hours=grace_hours)
        ended = _end(connection, old, min(ends_at, old.ends_at or ends_at))
        key = _issue(connection, actor, old.holder, old.role, old.issuers)
        details = _details(key) | {"replaces": old.id, "old_key_ends_at": ended.ends_at}
        record_act(connection, KEY_ROTATED, actor.holder, reason=reason, details=details)
    return key


def revoke_key(database: Database, actor: Actor, key_id: str, reason: str) -> Key:
    with database.write() as connection:
        key = _end(connection, _active_key(connection, key_id), datetime.now(UTC))
        details = _details(key) | {"old_key_ends_at": key.ends_at}
        record_act(connection, KEY_REVOKED, actor.holder, reason=reason, details=details)
    return key


def list_keys(database: Database) -> list[Key]:
    with database.read() as connection:
        return _keys(connection)


def _keys(connection: Connection, *conditions: ColumnElement[bool]) -> list[Key]:
    query = select(keys, is_active().label("active")).where(*conditions).order_by(keys.c.created_at)
    return [Key.model_validate(row, from_attributes=True) for row in connection.execute(query)]


def _active_key(connection: Connection, key_id: str) -> Key:
    found = _keys(connection, keys.c.id == key_id)
    if not found:
        raise UnknownKey("No key has that id. `tierline keys list` shows the ids.")
    if not found[0].active:
        raise KeyEnded(f"The key {key_id} has already ended. `tierline keys create` makes a new one.")
    return found[0]


def _issue(connection: Connection, actor: Actor, holder: str, role: Role, earlier_issuers: list[str]) -> NewKey:
    key_id = secrets.token_hex(6)
    secret = f"tl_{key_id}_{secrets.token_hex(32)}"
    row = {
        "id": key_id,
        "holder": holder,
        "role": role.value,
        "issuers": list(dict.fromkeys([actor.holder, *actor.issuers, *earlier_issuers])),
        "created_at": datetime.now(UTC),
        "ends_at": None,
    }
    connection.execute(insert(keys), row | {"digest": digest(secret)})
    return NewKey.model_validate(row | {"active": True, "key": secret})


def _end(connection: Connection, key: Key, moment: datetime) -> Key:
    connection.execute(update(keys).where(keys.c.id == key.id).values(ends_at=moment))
    return key.model_copy(update={"ends_at": moment, "active": moment > datetime.now(UTC)})


def _details(key: Key) -> dict[str, object]:
    """With a new key's hash, so that verification can tell if another was put in its place."""
    new = {"key_sha256": digest(key.key), "issuers": key.issuers} if isinstance(key, NewKey) else {}
    return {"key_id": key.id, "key_holder": key.holder, "role": key.role, **new}
