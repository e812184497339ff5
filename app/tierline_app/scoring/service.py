"""Answer live applications: check, decide, record, and only then reply."""

from collections import Counter
from typing import Any

from pydantic import ValidationError

from tierline.errors import FieldProblem, InvalidApplicant
from tierline_app.access.permissions import Actor
from tierline_app.errors import Invalid, NotFound, TooLarge
from tierline_app.ledger.entries import Entry
from tierline_app.ledger.idempotency import IdempotencyKey, read_idempotency_key
from tierline_app.ledger.recorder import Recorder
from tierline_app.registry.live import LiveModels, ModelNotLive, ServedVersion, VersionNotLoaded
from tierline_app.runtime.settings import Settings
from tierline_app.scoring.applications import BatchRequest, CheckedApplication, ScoreRequest
from tierline_app.scoring.scheduling import Scheduler
from tierline_app.web import metrics
from tierline_app.web.bodies import MAX_BATCH_VALUES, MAX_VALUES, parse_json
from tierline_app.web.problems import MOST_FIELDS_NAMED, invalid_request
from tierline_app.web.schemas import Schema

# Refusals that depend on what is live. A request that meets one now may have been answered before.
_CHANGEABLE = (InvalidApplicant, Invalid, NotFound, TooLarge, ModelNotLive, VersionNotLoaded)


class TooManyRows(TooLarge):
    pass


class ScoringService:
    """Each method takes a request's body, and returns the answer's body and whether that is a stored one.

    The gateway checks `Permission.SCORE`, before it reads the body.
    """

    def __init__(self, recorder: Recorder, live: LiveModels, settings: Settings) -> None:
        self._recorder = recorder
        self._live = live
        self._max_rows = settings.max_batch_rows
        self._scheduler = Scheduler()

    async def score(self, actor: Actor, body: bytes, key_header: bytes | None) -> tuple[bytes, bool]:
        document, canonical = parse_json(body)
        request = _validate(ScoreRequest, document)
        idempotency = read_idempotency_key(actor.holder, key_header, canonical, 1)
        try:
            checked = CheckedApplication.check(self._live.serving(request.model), request)
        except _CHANGEABLE:
            if stored := await self._recorder.recall(idempotency):
                return stored[0], True
            raise
        decision = await self._scheduler.decide(
            checked.serving, checked.applicant, quiet=not self._recorder.waiting_rows
        )
        extras: dict[str, Any] = {}
        if request.counteroffer or request.curves:
            extras = await self._scheduler.singles.run(lambda: checked.extras(decision))
        answer, entry = checked.conclude(decision, actor.holder, extras, idempotency)
        if stored := await self._recorder.record((entry,), idempotency):
            return stored[0], True
        metrics.decisions(entry.model, entry.version, entry.action).inc()
        return answer, False

    async def score_batch(self, actor: Actor, body: bytes, key_header: bytes | None) -> tuple[bytes, bool]:
        request, canonical = await self._scheduler.batches.run(lambda: self._read_batch(body))
        idempotency = read_idempotency_key(actor.holder, key_header, canonical, len(request.applications))
        # Looked up first, unlike a single application's, because scoring a batch again is costly.
        if stored := await self._recorder.recall(idempotency):
            return _batch_body(stored), True
        serving = self._live.serving(request.model)
        answers, entries = await self._scheduler.batches.run(
            lambda: _decide_batch(serving, request, actor, idempotency)
        )
        if stored := await self._recorder.record(entries, idempotency):
            return _batch_body(stored), True
        for action, count in Counter(entry.action for entry in entries).items():
            metrics.decisions(serving.name, serving.version, action).inc(count)
        return _batch_body(answers), False

    def close(self) -> None:
        self._scheduler.close()

    def _read_batch(self, body: bytes) -> tuple[BatchRequest, bytes]:
        document, canonical = parse_json(body, MAX_BATCH_VALUES)
        rows = document.get("applications") if isinstance(document, dict) else None
        if isinstance(rows, list) and len(rows) > self._max_rows:
            raise TooManyRows(
                f"The batch has {len(rows):,} applications, over the limit of {self._max_rows:,}. Split it."
            )
        # Otherwise each of a million stray keys would get an error of its own.
        parts = [document, *rows] if isinstance(rows, list) else [document]
        if sum(len(part) for part in parts if isinstance(part, dict)) > MAX_VALUES:
            raise Invalid("The batch has keys that are no part of one. Put each application's fields in its applicant.")
        return _validate(BatchRequest, document), canonical


def _validate(schema: type[Schema], document: Any) -> Schema:
    try:
        return schema.__pydantic_validator__.validate_python(document)
    except ValidationError as error:
        raise invalid_request(error, "body") from None


def _decide_batch(
    serving: ServedVersion, request: BatchRequest, actor: Actor, idempotency: IdempotencyKey | None
) -> tuple[list[bytes], list[Entry]]:
    accepted, problems = [], []
    for row, application in enumerate(request.applications):
        try:
            accepted.append(CheckedApplication.check(serving, application))
        except InvalidApplicant as error:
            place = f"applications.{row}.applicant"
            problems += [FieldProblem(f"{place}.{problem.field}", problem.message) for problem in error.problems]
            if len(problems) >= MOST_FIELDS_NAMED:
                break
    if problems:
        raise InvalidApplicant(problems)
    decisions = serving.model.decide([checked.applicant for checked in accepted], stopped=serving.stopped)
    concluded = [
        checked.conclude(decision, actor.holder, checked.extras(decision), None if row else idempotency)
        for row, (checked, decision) in enumerate(zip(accepted, decisions, strict=True))
    ]
    return [answer for answer, _ in concluded], [entry for _, entry in concluded]


def _batch_body(answers: list[bytes]) -> bytes:
    return b'{"decisions":[%b]}' % b",".join(answers)
