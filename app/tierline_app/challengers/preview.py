"""Run a candidate over recorded applications, beside the version that it would replace. Nothing is recorded.

Both versions score afresh, so that older versions' answers and the stop switch do not count as a change.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import select

from tierline.errors import InvalidApplicant
from tierline.files.documents import Document
from tierline_app.access.permissions import Actor, Permission
from tierline_app.challengers.comparison import (
    Comparison,
    FairnessChange,
    Move,
    ProtectedFields,
    Rescored,
    compare,
    rescore,
)
from tierline_app.database.connection import Database
from tierline_app.database.tables import chain
from tierline_app.errors import Conflict
from tierline_app.ledger.entries import DECISION
from tierline_app.ledger.reading import stream_decisions
from tierline_app.ledger.search import Search, find_ids
from tierline_app.outcomes.maturity import settled_outcomes, usual_window
from tierline_app.registry.loading import Loader, VersionLoader
from tierline_app.registry.records import find_version
from tierline_app.runtime.long_work import run_in_subprocess
from tierline_app.runtime.settings import Settings
from tierline_app.web.schemas import LARGEST_VERSION, Moment

USUAL_LIMIT = 100_000
MAX_LIMIT = 500_000
MOST_ROWS_IN_A_THREAD = 5000
_EXAMPLES = 20


class NothingToCompareWith(Conflict):
    pass


class Outcomes(BaseModel):
    good: int = 0
    bad: int = 0
    unknown: int = Field(0, description="Declined, never booked, still open or not reported. Never counted as good.")


class Swap(BaseModel):
    outcomes: Outcomes
    decision_ids: list[str] = Field(description=f"The latest {_EXAMPLES}.")


class Preview(Comparison):
    model: str
    version: int
    against: int
    not_compared: int = Field(description="Applications that either version refuses.")
    refused_fields: dict[str, int] = Field(description="How often each field is why.")
    swap_in: Swap
    swap_out: Swap
    fairness: list[FairnessChange]


class PreviewQuery(Document):
    since: Moment | None = None
    until: Moment | None = Field(None, description="The first moment left out.")
    against: int | None = Field(None, ge=1, le=LARGEST_VERSION, description="The live version, unless given.")
    limit: int = Field(USUAL_LIMIT, ge=1, le=MAX_LIMIT, description="How many of the latest decisions to use.")


class _Job(NamedTuple):
    name: str
    number: int
    against: int
    search: Search
    after_seq: int
    outcome_window: int | None


class _Row(NamedTuple):
    seq: int
    decision_id: str
    before: Rescored
    after: Rescored
    protected: list[float]
    outcome: str

    @property
    def move(self) -> Move:
        return Move(self.before.tier, self.before.action, self.after.tier, self.after.action)


def preview(
    database: Database,
    versions: VersionLoader,
    settings: Settings,
    actor: Actor,
    name: str,
    number: int,
    query: PreviewQuery,
) -> Preview:
    """Compare on the latest decisions. An application that was scored twice counts once, as it last stood."""
    actor.require(Permission.COMPARE_VERSIONS)
    search, limit = Search.of(query, kinds=(DECISION,), model=name), query.limit
    with database.read() as connection:
        live = find_version(connection, name, number).live_version
        ids = find_ids(connection, search, limit + 1)
        left_out = connection.scalar(select(chain.c.seq).where(chain.c.id == ids[-1])) if len(ids) > limit else 0
    against = query.against or live
    if against is None:
        raise NothingToCompareWith(f"No version of {name} is live. Name one to compare with in `against` (--against).")
    job = _Job(name, number, against, search, left_out or 0, settings.outcome_window_months)
    if len(ids) > MOST_ROWS_IN_A_THREAD:
        return run_in_subprocess(_load_and_run, database, job)
    return _run(database, versions.load, job)


def _load_and_run(database: Database, job: _Job) -> Preview:
    return _run(database, VersionLoader(database).load, job)


def _run(database: Database, load: Loader, job: _Job) -> Preview:
    champion, candidate = load(job.name, job.against), load(job.name, job.number)
    protected = ProtectedFields(candidate, champion)
    latest: dict[str | int, _Row | frozenset[str]] = {}
    settled = settled_outcomes(database, job.name, usual_window(champion, job.outcome_window), job.after_seq)
    outcomes: dict[str | int, str] = {}
    for chunk in stream_decisions(database, job.search, after=job.after_seq):
        kept = [(decision, decision.record()) for decision in chunk if decision.content]
        applicants = [record.applicant for _, record in kept]
        both = zip(rescore(champion, applicants), rescore(candidate, applicants), strict=True)
        for (decision, record), (before, after) in zip(kept, both, strict=True):
            key = record.application_id or decision.seq
            if decision.seq in settled:  # It may be on an earlier decision of the same application.
                outcomes[key] = settled[decision.seq]
            if isinstance(before, Rescored) and isinstance(after, Rescored):
                cells, outcome = protected.cells(record.applicant), outcomes.get(key, "unknown")
                latest[key] = _Row(decision.seq, decision.id, before, after, cells, outcome)
            else:
                refusals = [side for side in (before, after) if isinstance(side, InvalidApplicant)]
                latest[key] = frozenset(problem.field for side in refusals for problem in side.problems)
    rows = sorted(row for row in latest.values() if isinstance(row, _Row))
    moves = [row.move for row in rows]
    approved = [move.approved for move in moves]
    comparison = compare(Counter(moves), sum(row.before.risk for row in rows), sum(row.after.risk for row in rows))
    swap_in, swap_out = (
        _swap([row for row, sides in zip(rows, approved, strict=True) if sides == wanted])
        for wanted in ((False, True), (True, False))
    )
    cells_by_row = np.array([row.protected for row in rows])
    return Preview(
        **dict(comparison),
        model=job.name,
        version=job.number,
        against=job.against,
        not_compared=len(latest) - len(rows),
        refused_fields=Counter(field for row in latest.values() if isinstance(row, frozenset) for field in row),
        swap_in=swap_in,
        swap_out=swap_out,
        fairness=protected.changes(cells_by_row, np.array(approved, float)) if rows else [],
    )


def _swap(rows: list[_Row]) -> Swap:
    outcomes = Outcomes(**Counter(row.outcome for row in rows))
    return Swap(outcomes=outcomes, decision_ids=[row.decision_id for row in reversed(rows[-_EXAMPLES:])])
