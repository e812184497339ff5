"""An application: its schemas, its checks, and its way to an answer and an entry for the chain."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, StrictBool

from tierline.decision import OPEN_TO_COUNTEROFFER, Decision
from tierline.files.documents import Document
from tierline.inputs.records import Applicant
from tierline.inputs.values import MAX_TEXT_LENGTH
from tierline_app.access.permissions import Actor, Permission
from tierline_app.database.connection import Database
from tierline_app.errors import TooLarge
from tierline_app.ledger.entries import Entry, new_stamp
from tierline_app.ledger.idempotency import IdempotencyKey
from tierline_app.ledger.records import Answer, seal_decision
from tierline_app.ledger.storage import append
from tierline_app.registry.live import ServedVersion
from tierline_app.registry.loading import VersionLoader
from tierline_app.web.schemas import ApplicationId

MAX_IGNORED_FIELDS = 2000
MAX_NAME_LENGTH = 300

_ModelName = Annotated[str | None, Field(description="May be left out while one model is live.", examples=["cards"])]


class TooManyFields(TooLarge):
    def __init__(self) -> None:
        super().__init__(
            f"The applicant has over the limit of {MAX_IGNORED_FIELDS:,} fields that the model does not know, or a "
            f"name over {MAX_NAME_LENGTH} characters. Send the fields in its schema."
        )


class Application(Document):
    application_id: ApplicationId | None = Field(
        None, description="Yours. Outcomes and erasure go by it.", examples=["A-1042"]
    )
    applicant: dict[str, Any] = Field(
        description="The fields in `GET /models/{name}/schema`.", examples=[{"income": 52000, "housing": "rent"}]
    )
    counteroffer: StrictBool = Field(False, description="Unless approved, look for the nearest terms that would be.")
    curves: StrictBool = Field(False, description="Add a hazard model's monthly default and repayment curves.")


class ScoreRequest(Application):
    model: _ModelName = None


class BatchRequest(Document):
    model: _ModelName = None
    applications: list[Application] = Field(min_length=1)


class BatchAnswer(BaseModel):
    decisions: list[Answer] = Field(description="In the order of the applications.")


class WhatIfAnswer(Answer):
    what_if: Literal[True] = Field(description="This is no decision, and counts in no statistics.")
    contributions: dict[str, float] = Field(
        description="Against the average applicant. Positive is adverse. Empty if withheld from your role."
    )


@dataclass(slots=True)
class CheckedApplication:
    serving: ServedVersion
    application_id: str | None
    record: dict[str, Any]
    """What will be stored: the fields that the version or a shadow knows, as they were sent."""
    applicant: Applicant
    asks_for_counteroffer: bool
    asks_for_curves: bool

    @classmethod
    def check(cls, serving: ServedVersion, application: Application) -> Self:
        """Read an application for a version, or raise `InvalidApplicant` naming each field at fault."""
        record = application.applicant
        if len(record) > MAX_IGNORED_FIELDS + len(serving.model.fields):
            raise TooManyFields
        applicant = serving.model.records.read(record)
        if unknown := applicant.ignored:
            # Their names are part of the answer, which is stored.
            if len(unknown) > MAX_IGNORED_FIELDS or max(map(len, unknown)) > MAX_NAME_LENGTH:
                raise TooManyFields
            shadowed = serving.shadow_fields
            applicant.ignored = [name for name in unknown if not (name in shadowed and _is_plain(record[name]))]
            record = record.copy()
            for name in applicant.ignored:
                del record[name]
        return cls(serving, application.application_id, record, applicant, application.counteroffer, application.curves)

    def extras(self, decision: Decision) -> dict[str, Any]:
        """Return the members of the answer that were asked for and are due. This can take milliseconds."""
        found: dict[str, Any] = {}
        if self.asks_for_curves and decision.pd_12m is not None:
            found["curves"] = self.serving.model.curves(self.record)
        if self.asks_for_counteroffer and decision.action in OPEN_TO_COUNTEROFFER:
            found["counteroffer"] = self.serving.model.counteroffer(self.record) or "none"
        return found

    def conclude(
        self, decision: Decision, holder: str, extras: dict[str, Any], idempotency: IdempotencyKey | None = None
    ) -> tuple[bytes, Entry]:
        """Return the answer's JSON, and the entry that must be durable before it is sent."""
        serving = self.serving
        return seal_decision(
            new_stamp(),
            decision,
            extras,
            holder=holder,
            model=serving.name,
            version=serving.version,
            application_id=self.application_id,
            applicant=self.record,
            stopped=serving.stopped,
            idempotency=idempotency,
        )


def score_what_if(
    database: Database, versions: VersionLoader, actor: Actor, name: str, number: int, application: Application
) -> WhatIfAnswer:
    """Score an applicant on any version, ignoring the stop switch. It goes on record, and is never a decision."""
    actor.require(Permission.WHAT_IF)
    model, redactor = versions.load(name, number), versions.redactor(actor, name, number)
    checked = CheckedApplication.check(ServedVersion(name, number, model), application)
    [decision] = model.decide([checked.applicant])
    extras = {"what_if": True, "contributions": model.contributions(checked.record), **checked.extras(decision)}
    answer, entry = checked.conclude(decision, actor.holder, extras)
    with database.write() as connection:
        append(connection, [entry])
    seen = redactor.outputs(decision.reasons, decision.flags, decision.rules)
    if not redactor.shows_contributions:
        seen["contributions"] = {}
    return WhatIfAnswer.model_validate_json(answer).model_copy(update=seen)


def _is_plain(value: object) -> bool:
    """Say whether a shadow could read the value. Any other is dropped: a shadow must never cause a refusal."""
    return len(value) <= MAX_TEXT_LENGTH if type(value) is str else value is None or type(value) in (int, float, bool)
