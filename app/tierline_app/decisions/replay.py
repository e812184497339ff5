"""Score recorded inputs again with the version that first decided them, and compare."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, Field

from tierline.decision import OPEN_TO_COUNTEROFFER, Action, Reason, Tier
from tierline.errors import InvalidApplicant
from tierline_app.access.permissions import Actor, Permission
from tierline_app.access.visibility import find_decision
from tierline_app.database.connection import Database
from tierline_app.decisions.lookup import DecisionStore
from tierline_app.errors import NotFound
from tierline_app.ledger.entries import DECISION
from tierline_app.ledger.events import commit_event
from tierline_app.ledger.reading import ChainRow, stream_decisions
from tierline_app.ledger.records import DecisionRecord, as_recorded, with_every_output
from tierline_app.ledger.search import Search, count_by_segment
from tierline_app.registry.loading import VersionLoader
from tierline_app.runtime.long_work import run_in_subprocess
from tierline_app.web.schemas import Period, Reasoned

TOLERANCE = 1e-9
DIFFERENCES_LISTED = 100
MAX_DIFFERENCES_LISTED = 1_000_000
# Fewer than this are done before another process could have started.
_FEW_ROWS = 2000


@with_every_output
class Result(BaseModel):
    tier: Tier
    action: Action
    probabilities: dict[str, float]
    score: int | None
    terms: dict[str, Any] | None
    reasons: list[Reason]
    flags: list[Reason]
    rules: list[str]


class Replay(BaseModel):
    decision_id: str
    model: str
    version: int
    identical: bool = Field(description="Every part of the result is the same, and probabilities agree to 1e-9.")
    differences: list[str]
    recorded: Result
    replayed: Result | None = Field(description="Null if the version now refuses the recorded inputs.")


class PeriodReplayRequest(Reasoned, Period):
    limit: int = Field(DIFFERENCES_LISTED, ge=1, le=MAX_DIFFERENCES_LISTED, description="How many differences to list.")


class PeriodReplay(BaseModel):
    identical: bool = True
    replayed: int = 0
    erased: int = Field(0, description="Decisions in the period that have no inputs left to replay.")
    different: int = 0
    differences: dict[str, list[str]] = Field(default_factory=dict, description="What differs, by id, up to `limit`.")


def replay_decision(store: DecisionStore, actor: Actor, decision_id: str, reason: str | None = None) -> Replay:
    actor.require(Permission.REPLAY)
    with store.database.read() as connection:
        decision = find_decision(connection, actor, decision_id)
    replay = replay_one(store.versions, decision)
    store.record_use("decision_replayed", actor, decision, reason, identical=replay.identical)
    return replay


def replay_one(versions: VersionLoader, decision: ChainRow) -> Replay:
    [(_, answer, again)] = _decide_again(versions, [decision])
    differences = _differences(decision, answer, again)
    return Replay(
        decision_id=decision.id,
        model=decision.model,
        version=decision.version,
        identical=not differences,
        differences=differences,
        recorded=Result(**answer),
        replayed=again and Result(**again),
    )


def replay_period(store: DecisionStore, actor: Actor, request: PeriodReplayRequest) -> PeriodReplay:
    """Replay every production decision in the period, and list up to `limit` of those that differ."""
    actor.require(Permission.REPLAY)
    search, limit = Search.of(request, kinds=(DECISION,)), request.limit
    with store.database.read() as connection:
        rows = sum(count_by_segment(connection, search).values())
    if not rows:
        raise NotFound(
            "No decision matches, so there is nothing to replay. Check the model, the version and the period."
        )
    if rows <= _FEW_ROWS:
        result = replay_all(store.database, search, limit, store.versions)
    else:
        result = run_in_subprocess(replay_all, store.database, search, limit)
    details = {"since": search.since, "until": search.until, **result.model_dump(exclude={"differences"})}
    about = {"model": search.model, "version": search.version}
    commit_event(store.database, "period_replayed", actor.holder, request.reason, details, **about)
    return result


def replay_all(database: Database, search: Search, limit: int, versions: VersionLoader | None = None) -> PeriodReplay:
    versions = versions or VersionLoader(database)
    result = PeriodReplay()
    for chunk in stream_decisions(database, search):
        kept = [decision for decision in chunk if decision.content is not None]
        result.replayed += len(kept)
        found = [(decision, ["record"]) for decision in chunk if decision.damaged]
        result.erased += len(chunk) - len(kept) - len(found)
        found += [(it, _differences(it, answer, again)) for it, answer, again in _decide_again(versions, kept)]
        for decision, differences in found:
            if differences:
                result.identical = False
                result.different += 1
                if result.different <= limit:
                    result.differences[decision.id] = differences
    return result


def _decide_again(
    versions: VersionLoader, rows: Sequence[ChainRow]
) -> Iterator[tuple[ChainRow, dict[str, Any], dict[str, Any] | None]]:
    """Yield each decision with its recorded outputs and its new ones, which are None if its inputs are now refused."""
    groups: dict[tuple[str, int, bool], list[tuple[ChainRow, DecisionRecord]]] = {}
    for row in rows:
        record = row.record()
        groups.setdefault((row.model, row.version, record.stopped), []).append((row, record))
    for (name, version, stopped), group in groups.items():
        model = versions.load(name, version)
        accepted, applicants = [], []
        for row, record in group:
            try:
                applicants.append(model.records.read(record.applicant))
                accepted.append((row, record))
            except InvalidApplicant:
                yield row, record.outputs(), None
        results = model.decide(applicants, stopped=stopped) if applicants else []
        for (row, record), result in zip(accepted, results, strict=True):
            again = as_recorded(result)
            if record.has_counteroffer and result.action in OPEN_TO_COUNTEROFFER:
                again["counteroffer"] = as_recorded(model.counteroffer(record.applicant) or "none")
            if "curves" in (recorded := record.outputs()):
                again["curves"] = as_recorded(model.curves(record.applicant))
            yield row, recorded, again


def _differences(row: ChainRow, recorded: dict[str, Any], again: dict[str, Any] | None) -> list[str]:
    """Name the outputs that differ. One that was added after the decision was made is no difference."""
    if again is None:
        return ["inputs"]
    chained = {"tier": row.tier, "action": row.action}
    return [
        name
        for name in Result.model_fields
        if (name in recorded and not _agree(name, recorded[name], again.get(name)))
        or (name in chained and chained[name] != again[name])
    ]


def _agree(name: str, recorded: Any, replayed: Any) -> bool:
    if recorded == replayed:
        return True
    if type(recorded) is float and type(replayed) is float:
        return abs(recorded - replayed) <= TOLERANCE
    if name in ("default", "repayment") and isinstance(replayed, list) and len(recorded) == len(replayed):
        return all(_agree("", *pair) for pair in zip(recorded, replayed, strict=True))
    if not (isinstance(recorded, dict) and isinstance(replayed, dict)):
        return False
    # A counteroffer repeats some outputs, so it too may have gained members since.
    if not (recorded.keys() <= replayed.keys() if name == "counteroffer" else recorded.keys() == replayed.keys()):
        return False
    return all(_agree(key, recorded[key], replayed[key]) for key in recorded)
