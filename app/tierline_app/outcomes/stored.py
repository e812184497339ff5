"""How outcomes are stored under an event, read back, and checked against that event.

An outcome is personal data, so the chain holds only the hash of a load's *seals*: each row's salted digest.
"""

import os
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from hashlib import sha256
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from sqlalchemy import Connection, LargeBinary, cast, exists, func, insert, select, text

from tierline.decision import TIERS
from tierline.inputs.outcomes import STATUSES, Status
from tierline.inputs.readers import EPOCH
from tierline_app.access.permissions import Actor, Permission
from tierline_app.access.visibility import sees_outcome
from tierline_app.database.bulk import batched, concatenate, numbered_seqs
from tierline_app.database.connection import Database
from tierline_app.database.tables import chain, erasures, outcome_seals, outcomes
from tierline_app.ledger.damage import RecordDamaged, note_damage
from tierline_app.ledger.events import AuditEvent, Discrepancy, all_events, events_where, record_event

GOOD, BAD, OPEN, NOT_BOOKED, RETRACTED = range(len(STATUSES))
UNDATED, DATED, SOON_REPORTED = range(3)
"""How well the day of a loan's end is known. The last is halfway between two loads that were close together."""

Loans = NDArray[np.void]
"""A row for each loan, and a named column for each member of `StoredOutcome`."""

LOADED = "outcomes_loaded"
_SALT_BYTES = 16
_SEAL = struct.Struct("<q32s")
# A version's rows go in as one statement, since decisions wait meanwhile.
_SUPERSEDE = "UPDATE outcomes SET latest = false WHERE latest AND decision_seq IN (SELECT seq FROM {})"
_INSERT = f"""
    INSERT INTO outcomes (decision_seq, act_seq, model, version, latest, salt, facts)
    SELECT seq, :act, :model, :version, true, substr(:salts, place * {_SALT_BYTES} + 1, {_SALT_BYTES}),
        substr(:facts, place * CAST(:width AS integer) + 1, CAST(:width AS integer))
    FROM {{}}
"""


class StoredOutcome(NamedTuple):
    """Holds what was reported, and all that a report needs of its decision. Dates are days since 1970."""

    seq: int
    risk: float
    decided: int
    booked: int
    as_of: int
    ended: int
    """When it defaulted or was repaid. If `UNDATED`, the day on which that was first reported."""
    dating: int
    matured: bool
    status: int
    tier: int
    groups: tuple[int, ...]
    """A position in `group_names`, for each of the version's protected fields. A hazard model's term follows."""

    def pack(self) -> bytes:
        return struct.pack(f"<{_CODES}{len(self.groups)}H", *self[:-1], *self.groups)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        members = struct.unpack(f"<{_CODES}{(len(packed) - _FIXED_BYTES) // 2}H", packed)
        return cls._make((*members[: len(_CODES)], members[len(_CODES) :]))


_CODES = "qfiiiiB?BB"
_FIXED_BYTES = struct.calcsize(f"<{_CODES}")
_FACTS = cast(outcomes.c.facts, LargeBinary)
_RANGES = {
    "risk": (0, 1),
    "status": (0, RETRACTED),
    "tier": (0, len(TIERS) - 1),
    **dict.fromkeys(("decided", "booked", "as_of", "ended"), (1 - EPOCH, date.max.toordinal() - EPOCH)),
}


class RecordedOutcome(BaseModel):
    status: Status
    as_of: date
    booked_on: date | None
    defaulted_on: date | None
    closed_on: date | None = Field(None, description="When a good loan was repaid.")
    loaded_by: str
    loaded_at: datetime
    reason: str | None


def day_number(day: date) -> int:
    return day.toordinal() - EPOCH


def day_of(number: int) -> date:
    return date.fromordinal(number + EPOCH)


def latest_outcomes(connection: Connection, seqs: Iterable[int]) -> dict[int, StoredOutcome]:
    query = select(outcomes.c.decision_seq, _FACTS).where(outcomes.c.latest)
    return {
        seq: _unpacked(connection, packed)
        for part in batched(seqs)
        for seq, packed in connection.execute(query.where(outcomes.c.decision_seq.in_(part)))
    }


def last_load(connection: Connection) -> int | None:
    """Return the sequence number of the latest event that changed an outcome."""
    return connection.scalar(select(func.max(outcomes.c.act_seq)))


def read_loans(connection: Connection, name: str, number: int) -> Loans:
    own = (outcomes.c.model == name, outcomes.c.version == number, outcomes.c.latest)
    packed, count = concatenate(connection, outcomes.c.facts, *own)
    with _expecting_sound_outcomes(connection):
        loans = as_loans(packed, count)
        if len(loans):
            _check_ranges(*({name: end(loans[name]) for name in _RANGES} for end in (np.min, np.max)))
    return loans


def _unpacked(connection: Connection, packed: bytes) -> StoredOutcome:
    with _expecting_sound_outcomes(connection):
        facts = StoredOutcome.unpack(packed)
        _check_ranges(facts._asdict())
    return facts


def _check_ranges(*outcomes: Mapping[str, Any]) -> None:
    if not all(low <= facts[name] <= high for facts in outcomes for name, (low, high) in _RANGES.items()):
        raise ValueError


@contextmanager
def _expecting_sound_outcomes(connection: Connection) -> Iterator[None]:
    """Refuse outcomes that no load could have stored. A subtler edit is left to verification."""
    try:
        yield
    except (ValueError, struct.error):
        note_damage(connection.engine, problem := "A stored outcome was altered: it cannot be read.")
        raise RecordDamaged(problem) from None


def as_loans(packed: bytes, count: int) -> Loans:
    n_groups = (len(packed) // count - _FIXED_BYTES) // 2 if count else 0
    columns: list[Any] = [(member, f"<{code}") for member, code in zip(StoredOutcome._fields, _CODES, strict=False)]
    loans = np.frombuffer(packed, [*columns, ("groups", "<H", (n_groups,))])
    return loans.compress(loans["status"] != RETRACTED)


def outcome_history(connection: Connection, actor: Actor, decision_seq: int) -> list[RecordedOutcome]:
    """Return all that has been loaded about a decision's loan, oldest first. The last one holds."""
    actor.require(Permission.READ_OUTCOMES)
    if not sees_outcome(connection, actor, decision_seq):
        return []
    query = select(outcomes.c.act_seq, _FACTS).where(outcomes.c.decision_seq == decision_seq)
    loaded = {seq: _unpacked(connection, packed) for seq, packed in connection.execute(query)}
    return [
        RecordedOutcome(
            status=STATUSES[facts.status],
            as_of=day_of(facts.as_of),
            booked_on=day_of(facts.booked) if facts.status < NOT_BOOKED else None,
            defaulted_on=day_of(facts.ended) if (facts.dating, facts.status) == (DATED, BAD) else None,
            closed_on=day_of(facts.ended) if (facts.dating, facts.status) == (DATED, GOOD) else None,
            loaded_by=event.holder,
            loaded_at=event.at,
            reason=event.reason,
        )
        for facts, event in ((loaded[it.seq], it) for it in events_where(connection, chain.c.seq.in_(loaded)))
    ]


class OutcomeChange(NamedTuple):
    model: str
    version: int
    facts: StoredOutcome


class SealedChanges:
    """Prepares changes for storing, so that none of this work is done under the chain's lock."""

    def __init__(self, changes: Sequence[OutcomeChange]) -> None:
        by_version: defaultdict[tuple[str, int], list[StoredOutcome]] = defaultdict(list)
        for change in changes:
            by_version[change.model, change.version].append(change.facts)
        self._statements, seals = [], []
        for (model, version), rows in by_version.items():
            packed, salts = [facts.pack() for facts in rows], os.urandom(_SALT_BYTES * len(rows))
            for place, facts in enumerate(rows):
                salt = salts[place * _SALT_BYTES : (place + 1) * _SALT_BYTES]
                seals.append(_SEAL.pack(facts.seq, _digest(salt, model, version, packed[place])))
            seqs = orjson.dumps([facts.seq for facts in rows]).decode()
            bulk = {"seqs": seqs, "salts": salts, "facts": b"".join(packed), "width": len(packed[0])}
            self._statements.append({"model": model, "version": version, **bulk})
        self._seals = b"".join(seals)

    def store(
        self, connection: Connection, holder: str, reason: str, model: str | None, details: Mapping[str, Any]
    ) -> AuditEvent:
        details = {**details, "seals_sha256": sha256(self._seals).hexdigest()}
        event = record_event(connection, LOADED, holder, reason, model=model, details=details)
        connection.execute(insert(outcome_seals).values(act_seq=event.seq, seals=self._seals))
        for values in self._statements:
            for statement in (_SUPERSEDE, _INSERT):
                connection.execute(text(statement.format(numbered_seqs(connection))), values | {"act": event.seq})
        return event


def check_outcomes(database: Database) -> Iterator[Discrepancy]:
    """Compare the stored outcomes with the seals of the events that loaded them."""
    with database.read() as connection:
        events = all_events(connection, LOADED)
        loads = set(connection.scalars(select(outcomes.c.act_seq).distinct()))
    if loads - {event.seq for event in events}:
        yield None, "An outcome is stored that no row of the chain loaded."
    for event in events:
        with database.read() as connection:
            problem = _check_load(connection, event)
        if problem:
            yield event.seq, f"Row {event.seq} loaded outcomes, and {problem}."


def _check_load(connection: Connection, event: AuditEvent) -> str | None:
    seals = connection.scalar(select(outcome_seals.c.seals).where(outcome_seals.c.act_seq == event.seq))
    if not isinstance(seals, bytes) or sha256(seals).hexdigest() != event.details["seals_sha256"]:
        return "their seals were altered"
    digests = dict(_SEAL.iter_unpack(seals))
    own, later = outcomes.c, outcomes.alias().c
    superseded = exists().where(later.decision_seq == own.decision_seq, later.act_seq > own.act_seq)
    erased = exists().where(erasures.c.seq == own.decision_seq)
    query = select(own.decision_seq, own.latest == superseded, erased, own.salt, own.model, own.version, own.facts)
    for seq, misplaced, is_erased, *sealed in connection.execute(query.where(own.act_seq == event.seq)).all():
        if is_erased:
            return f"that of the decision in row {seq} was put back after its erasure"
        if misplaced or {type(sealed[0]), type(sealed[-1])} != {bytes} or digests.pop(seq, None) != _digest(*sealed):
            return f"that of the decision in row {seq} was edited"
    for missing in batched(digests):
        if connection.execute(select(func.count()).where(erasures.c.seq.in_(missing))).scalar_one() < len(missing):
            return "one is missing that no erasure accounts for"
    return None


def _digest(salt: bytes, model: str, version: int, facts: bytes) -> bytes:
    return sha256(salt + f"{model}/{version}:".encode() + facts).digest()
