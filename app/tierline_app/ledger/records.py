"""The decision record: the answer's schema, how a decision is written on the chain, and how it is read back.

No other module knows the keys of a decision's payload. A new output is named in `Answer` and, in the same order, in
`seal_decision`; look-ups, replay and exports then follow `OUTPUTS`. docs/internals/extending.md has all the steps.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import starmap
from operator import itemgetter
from typing import Any, Literal, TypeVar

import orjson
from pydantic import BaseModel, Field, create_model
from sqlalchemy import Connection, select

from tierline.decision import Action, Counteroffer, Curves, Decision, Reason, Tier
from tierline.policy.document import Terms
from tierline_app.database.tables import erasures, payloads
from tierline_app.errors import Gone
from tierline_app.ledger.entries import DECISION, WHAT_IF, Entry, Stamp, seal
from tierline_app.ledger.idempotency import IdempotencyKey, KeyReused


class Answer(BaseModel):
    decision_id: str
    application_id: str | None
    model: str
    version: int
    tier: Tier
    probabilities: dict[str, float]
    score: int | None = Field(description="Points, for an outcome model. Higher is safer.")
    action: Action
    terms: Terms | None = Field(description="The tier's terms, with `approve` or `conditional`.")
    reasons: list[Reason] = Field(description="At most four, worst first.")
    flags: list[Reason] = Field(description="Values that the model has no evidence on.")
    rules: list[str] = Field(description="The codes of the rules that fired or could not be evaluated.")
    ignored: list[str] = Field(description="Fields that were neither used nor stored.")
    pd_12m: float | None = Field(
        None, description="The PD over 12 months. Only a hazard model has it, and the next two."
    )
    horizon_months: int | None = Field(None, description="The months that `probabilities.bad` covers.")
    lifetime: bool | None = Field(None, description="Whether that is the loan's whole life.")
    curves: Curves | None = Field(None, description="Present if they were asked for and the model has them.")
    counteroffer: Counteroffer | Literal["none"] | None = Field(
        None, description="Present if it was asked for and the action is `conditional` or `decline`."
    )
    decided_at: datetime


_ABOUT_THE_REQUEST = ("decision_id", "application_id", "model", "version", "ignored", "decided_at")
OUTPUTS = tuple(name for name in Answer.model_fields if name not in _ABOUT_THE_REQUEST)
"""The members of an answer that scoring the same inputs again must reproduce."""

# A version has few wordings, and finding a `Reason` again is quicker than making it.
_reason = lru_cache(4096)(Reason)
_REASON_PARTS = itemgetter("code", "field", "text")
_Schema = TypeVar("_Schema", bound=BaseModel)


def with_every_output(schema: type[_Schema]) -> type[_Schema]:
    """Extend a schema with each output that it does not declare. These are optional, since old records lack them."""
    missing: dict[str, Any] = {
        name: (field.rebuild_annotation() | None, Field(None, description=field.description))
        for name, field in Answer.model_fields.items()
        if name in OUTPUTS and name not in schema.model_fields
    }
    return create_model(schema.__name__, __base__=schema, __module__=schema.__module__, **missing)


def seal_decision(
    stamp: Stamp,
    decision: Decision,
    extras: Mapping[str, Any],
    *,
    holder: str,
    model: str,
    version: int,
    application_id: str | None,
    applicant: Mapping[str, Any],
    stopped: bool = False,
    idempotency: IdempotencyKey | None = None,
) -> tuple[bytes, Entry]:
    """Return the answer's JSON, and the entry that must be durable before it is sent.

    `extras` holds what was asked for or a what-if's members, and `applicant` the known fields as they were sent. Only
    the first decision of a batch carries the batch's key.
    """
    if decision.pd_12m is not None:
        horizon = {"horizon_months": decision.horizon_months, "lifetime": decision.lifetime}
        extras = {"pd_12m": decision.pd_12m, **horizon, **extras}
    # Written out, since /score would pay for a loop or a model.
    answer = orjson.dumps(
        {
            "decision_id": stamp.id,
            "application_id": application_id,
            "model": model,
            "version": version,
            "tier": decision.tier,
            "probabilities": decision.probabilities,
            "score": decision.score,
            "action": decision.action,
            "terms": decision.terms,
            "reasons": decision.reasons,
            "flags": decision.flags,
            "rules": decision.rules,
            "ignored": decision.ignored,
            **extras,
            "decided_at": stamp.at,
        }
    )
    personal = {"applicant": applicant, "answer": orjson.Fragment(answer), "stopped": stopped}
    if idempotency is not None:
        personal["request"] = {"fingerprint": idempotency.fingerprint, "rows": idempotency.rows}
    return answer, seal(
        stamp,
        WHAT_IF if "what_if" in extras else DECISION,
        holder,
        model,
        version,
        decision.tier,
        decision.action,
        personal=personal,
        application_id=application_id,
        retry_key=None if idempotency is None else idempotency.digest,
    )


def as_recorded(value: object) -> Any:
    """Return the value as a record would hold it, which is after a round trip through JSON."""
    return orjson.loads(orjson.dumps(value))


def _reasons(name: str) -> Any:
    return property(lambda record: list(starmap(_reason, map(_REASON_PARTS, record.__dict__[name]))))


class DecisionRecord:
    """A decision's payload, with the answer's members as attributes.

    It takes over the parsed answer and copies nothing, since tallies and exports read millions. Read an output that
    older records may lack with `outputs`.
    """

    application_id: str | None
    model: str
    version: int
    decided_at: str
    tier: Tier
    action: Action
    probabilities: dict[str, float]
    score: int | None
    reasons: list[Reason] = _reasons("reasons")
    flags: list[Reason] = _reasons("flags")
    rules: list[str]
    ignored: list[str]
    withheld: Sequence[str] = ()
    """The applicant's fields that `redact` took out."""

    def __init__(self, payload: Mapping[str, Any]) -> None:
        self.__dict__ = payload["answer"]
        self.applicant: dict[str, Any] = payload["applicant"]
        self.stopped: bool = payload["stopped"]

    @property
    def has_counteroffer(self) -> bool:
        return "counteroffer" in self.__dict__

    def outputs(self, names: Iterable[str] = OUTPUTS) -> dict[str, Any]:
        """Return the outputs as they were recorded, without any that the record lacks."""
        return {name: self.__dict__[name] for name in names if name in self.__dict__}

    def redact(self, allowed_fields: Collection[str], **outputs: object) -> None:
        """Keep only these fields of the applicant in this copy, and replace these outputs."""
        self.withheld = [name for name in self.applicant if name not in allowed_fields]
        self.applicant = {name: value for name, value in self.applicant.items() if name in allowed_fields}
        self.__dict__.update(as_recorded(outputs))


def stored_answers(connection: Connection, idempotency: IdempotencyKey) -> list[bytes] | None:
    """Return the answers that a repeated request got the first time, in order, or None if its key is new."""
    query = select(payloads.c.seq, payloads.c.retry_key, payloads.c.content)
    stored = connection.execute(query.where(payloads.c.retry_key.in_(idempotency.spellings))).all()
    if not stored:
        return None
    for first in sorted(stored, key=lambda row: idempotency.spellings.index(row.retry_key)):
        request = orjson.loads(first.content)["request"]
        if request["fingerprint"] == idempotency.fingerprint:
            break
    else:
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
