"""Match reported outcomes with decisions, and work out what is new.

An application may have been scored many times and is still one loan, so for each model just one of its decisions
holds the outcome.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Literal, get_args

import numpy as np
from sqlalchemy import Connection, func, select

from tierline.decision import TIERS
from tierline.inputs.outcomes import STATUSES, read_statuses
from tierline_app.database.tables import erasures
from tierline_app.ledger.arrays import groups_of, risks_of, values_of
from tierline_app.ledger.reading import ChainRow, decisions_of, reviews_of
from tierline_app.outcomes.periods import latest_day
from tierline_app.outcomes.schemas import Outcome, OutcomeLoad, Unmatched
from tierline_app.outcomes.stored import (
    BAD,
    DATED,
    GOOD,
    NOT_BOOKED,
    OPEN,
    RETRACTED,
    SOON_REPORTED,
    UNDATED,
    OutcomeChange,
    StoredOutcome,
    day_number,
    day_of,
    last_load,
    latest_outcomes,
)
from tierline_app.registry.loading import Loader
from tierline_app.registry.records import find_model, today

_Effect = Literal["added", "corrected", "updated", "unchanged"]
EFFECTS: tuple[_Effect, ...] = get_args(_Effect)
_MOST_DAYS_BETWEEN_LOADS = 95
_WHY_UNMATCHED = {
    "unknown_application": "No decision has this application id, or it has been erased.",
    "declined": "The application was declined, so no loan was booked. If one was, record the override or, for a "
    "back-test, set declined_were_booked (--declined-were-booked).",
    "conflicting_rows": "Another row says something else about the same application.",
    "impossible_dates": "The loan must be booked before it ends, and both by the as-of date. Without booked_on "
    "(--booked), it was booked on the day of the decision.",
    "outdated": "A status of a later date is already loaded.",
}


class _Unmatched(Exception):
    """Its argument is a key of `_WHY_UNMATCHED`."""


class LoadPlan:
    def __init__(self, connection: Connection, load: OutcomeLoad) -> None:
        self._load, self.as_of = load, load.as_of or today()
        self._latest_day = day_number(latest_day())
        statuses = read_statuses((outcome.status for outcome in load.outcomes), load.words)
        self._statuses = {word: STATUSES.index(status) for word, status in statuses.items()}
        if load.model:
            find_model(connection, load.model)
        found = decisions_of(connection, [it.application_id for it in load.outcomes])
        self._decisions = {key: [it for it in rows if load.model in (None, it.model)] for key, rows in found.items()}
        self._every = every = [decision for decisions in self._decisions.values() for decision in decisions]
        self._reviews = reviews_of(connection, [decision.id for decision in every])
        self._stored = latest_outcomes(connection, (decision.seq for decision in every))
        self._last_load = last_load(connection)
        self._dated: set[tuple[str, int]] = set()
        self.changes: list[OutcomeChange] = []
        self.effects: Counter[_Effect] = Counter()
        self.unmatched: list[Unmatched] = []

    def make(self, load_version: Loader) -> None:
        starting = self._stored | _empty_outcomes(
            load_version, [it for it in self._every if it.seq not in self._stored]
        )
        reported: defaultdict[str, set[object]] = defaultdict(set)
        for outcome in self._load.outcomes:
            reported[outcome.application_id].add(
                (self._statuses[outcome.status], outcome.booked_on, outcome.defaulted_on, outcome.closed_on)
            )
        done = set()
        for row, outcome in enumerate(self._load.outcomes):
            application_id = outcome.application_id
            try:
                if len(reported[application_id]) > 1:
                    raise _Unmatched("conflicting_rows")
                results = [] if application_id in done else list(self._for_each_model(outcome, starting))
            except _Unmatched as cause:
                [code] = cause.args
                self.unmatched.append(
                    Unmatched(row=row, application_id=application_id, code=code, text=_WHY_UNMATCHED[code])
                )
                continue
            done.add(application_id)
            self.changes += [change for _, changes in results for change in changes]
            self.effects[min((effect for effect, _ in results), key=EFFECTS.index, default="unchanged")] += 1

    def still_holds(self, connection: Connection) -> bool:
        seqs = [change.facts.seq for change in self.changes]
        erased = connection.scalar(select(func.count()).where(erasures.c.seq.in_(seqs)))
        return not erased and last_load(connection) == self._last_load

    def _for_each_model(
        self, outcome: Outcome, starting: dict[int, StoredOutcome]
    ) -> Iterator[tuple[_Effect, list[OutcomeChange]]]:
        decisions = self._decisions.get(outcome.application_id)
        if not decisions:
            raise _Unmatched("unknown_application")
        status = self._statuses[outcome.status]
        refused = status < NOT_BOOKED and not self._load.declined_were_booked
        if refused and all(self._declined(it) and not self._holds_loan(it) for it in decisions):
            raise _Unmatched("declined")
        for model in dict.fromkeys(decision.model for decision in decisions):
            own = [decision for decision in decisions if decision.model == model]
            current = next((it for it in own if starting[it.seq].status != RETRACTED), None)
            chosen = (
                current if current and (status >= NOT_BOOKED or self._holds_loan(current)) else self._pick(own, outcome)
            )
            before = starting[(current or chosen).seq]
            after = self._apply(outcome, status, before, starting[chosen.seq])
            effect = "corrected" if self._misdated(before) else _effect(before, after)
            version = (model, chosen.version)
            # Loans age by the latest date on any outcome of their version, so one that has not changed carries it.
            dates_version = after.as_of > before.as_of and status != RETRACTED and version not in self._dated
            self._dated.add(version)
            changes = [OutcomeChange(model, chosen.version, after)] if effect != "unchanged" or dates_version else []
            if current and current is not chosen:
                changes.append(OutcomeChange(model, current.version, before._replace(status=RETRACTED)))
            yield effect, changes

    def _declined(self, decision: ChainRow) -> bool:
        return self._reviews.get(decision.id, [decision])[-1].action == "decline"

    def _holds_loan(self, decision: ChainRow) -> bool:
        return decision.seq in self._stored and self._stored[decision.seq].status < NOT_BOOKED

    def _misdated(self, facts: StoredOutcome) -> bool:
        """Say whether a wrong clock dated the status in the future. Such a status must not keep the true one out."""
        return facts.status != RETRACTED and facts.as_of > self._latest_day

    def _pick(self, decisions: Sequence[ChainRow], outcome: Outcome) -> ChainRow:
        """Choose the decision that the loan was likeliest made on: no decline, not after the booking, the latest."""
        booked = (outcome.booked_on or date.max).isoformat()
        return max(decisions, key=lambda it: (not self._declined(it), it.at[: len(booked)] <= booked, it.seq))

    def _apply(self, outcome: Outcome, status: int, before: StoredOutcome, start: StoredOutcome) -> StoredOutcome:
        as_of = day_number(self.as_of)
        if self._misdated(before):
            before = before._replace(ended=min(before.ended, as_of))
        elif before.status != RETRACTED and as_of < before.as_of:
            if self._load.as_of:
                raise _Unmatched("outdated")
            as_of = before.as_of  # A load with no date says how things stand now, even if the clock has gone back.
        was_booked = before.status < NOT_BOOKED
        booked = day_number(outcome.booked_on) if outcome.booked_on else before.booked if was_booked else start.decided
        is_closed, day = status in (GOOD, BAD), (outcome.defaulted_on if status == BAD else None) or outcome.closed_on
        ended, dating = (before.ended, before.dating) if is_closed and before.status == status else (as_of, UNDATED)
        if is_closed and day:
            ended, dating = day_number(day), DATED
        elif is_closed and before.status == OPEN and as_of - before.as_of <= _MOST_DAYS_BETWEEN_LOADS:
            ended, dating = max(as_of - (as_of - before.as_of) // 2, booked), SOON_REPORTED
        # By the month, since a date such as Dec-2011 stands for its first day.
        if status < NOT_BOOKED and not (day_number(day_of(booked).replace(day=1)) <= ended <= as_of >= booked):
            raise _Unmatched("impossible_dates")
        return start._replace(
            status=status,
            booked=booked,
            as_of=as_of,
            ended=ended,
            dating=dating,
            matured=self._load.matured or (before.matured and before.status == status),
        )


def _effect(before: StoredOutcome, after: StoredOutcome) -> _Effect:
    if before.status == RETRACTED:
        return "unchanged" if after.status == RETRACTED else "added"
    if before.status == OPEN and before.booked == after.booked and after.status < NOT_BOOKED:
        return "unchanged" if before == after else "updated"
    # That a closed loan is still closed is not news.
    aged = before._replace(as_of=after.as_of, ended=before.ended if after.status <= BAD else after.ended)
    return "unchanged" if aged == after else "corrected"


def _empty_outcomes(load_version: Loader, decisions: Sequence[ChainRow]) -> dict[int, StoredOutcome]:
    """Make the outcome of each decision that has none: retracted, with the decision's risk, tier and groups."""
    by_version: defaultdict[tuple[str, int], list[ChainRow]] = defaultdict(list)
    for decision in decisions:
        by_version[decision.model, decision.version].append(decision)
    starting = {}
    for version, own in by_version.items():
        model, records = load_version(*version), [decision.record() for decision in own]
        risks = risks_of(model, records).tolist()
        columns = groups_of(model, records)
        if hazards := model.predictor.hazard_model:
            columns = np.column_stack([columns, hazards.terms.months(values_of(model, records))])
        groups = columns.tolist()
        for decision, risk, positions in zip(own, risks, groups, strict=True):
            day, tier = day_number(date.fromisoformat(decision.at[:10])), TIERS.index(decision.tier)
            starting[decision.seq] = StoredOutcome(
                decision.seq, risk, day, day, day, day, UNDATED, False, RETRACTED, tier, tuple(positions)
            )
    return starting
