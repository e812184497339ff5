from dataclasses import fields, replace

import orjson
from pydantic import BaseModel

from tests.support import handmade
from tierline.decision import Decision
from tierline_app.ledger.entries import new_stamp
from tierline_app.ledger.records import OUTPUTS, Answer, DecisionRecord, as_recorded, seal_decision, with_every_output

EXTRAS = {"curves": {"default": [0.01], "repayment": [0.02]}, "counteroffer": "none"}


def answered():
    model = handmade.model()
    applicant = handmade.applicant(amount=30_000)
    [decision] = model.decide([model.records.read(applicant)])
    decision = replace(decision, pd_12m=0.04, horizon_months=36, lifetime=True)
    about = {"holder": "shop", "model": "handmade", "version": 1, "application_id": "A-1", "applicant": applicant}
    return decision, *seal_decision(new_stamp(), decision, EXTRAS, **about)


def test_every_member_of_a_decision_is_in_the_answer_and_in_its_schema():
    _, answer, _ = answered()

    assert list(orjson.loads(answer)) == list(Answer.model_fields)
    assert {field.name for field in fields(Decision)} <= set(Answer.model_fields)


def test_a_record_reads_back_as_the_decision():
    decision, _, entry = answered()

    record = DecisionRecord(orjson.loads(entry.content))

    assert (record.application_id, record.applicant["amount"], record.stopped) == ("A-1", 30_000, False)
    assert record.reasons and record.reasons == decision.reasons
    expected = as_recorded(decision) | EXTRAS
    assert record.outputs() == {name: expected[name] for name in OUTPUTS}


def test_a_schema_gains_the_outputs_that_it_does_not_declare_and_old_records_still_fit():
    @with_every_output
    class View(BaseModel):
        tier: str

    assert set(View.model_fields) == set(OUTPUTS)
    assert View.model_fields["score"].description == Answer.model_fields["score"].description
    assert (View(tier="low").rules, View(tier="low", rules=["large"]).rules) == (None, ["large"])
