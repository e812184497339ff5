"""Made-up decisions, for tests of the record that need no model."""

import orjson

from app.audit.append import append
from app.audit.entries import seal_decision
from app.audit.stamps import new_stamp

TIER_OF = {"approve": "low", "conditional": "medium", "decline": "high", "refer": "low"}


def made_up_decision(action="approve", *, at=None, applicant=None, application_id=None, **more):
    stamp = new_stamp(at)
    fields = {"holder": "web-shop", "model": "cards", "version": 1, "tier": TIER_OF[action], **more}
    answer = {
        "decision_id": stamp.id,
        "application_id": application_id,
        **{name: fields[name] for name in ("model", "version", "tier")},
        "probabilities": {"good": 0.9, "bad": 0.1},
        "action": action,
        "reasons": [] if action == "approve" else [{"code": "income", "field": "income", "text": "Income is low"}],
        "flags": [],
        "decided_at": stamp.at,
    }
    return seal_decision(
        stamp,
        action=action,
        application_id=application_id,
        applicant=applicant or {"income": 52000},
        answer=orjson.dumps(answer),
        **fields,
    )


def store(database, entries):
    with database.write() as connection:
        append(connection, entries)
    return entries
