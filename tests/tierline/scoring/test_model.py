import math

import numpy as np
import pytest

from tests.support import handmade
from tests.support.handmade import applicant, rule
from tierline import InvalidApplicant
from tierline.engine.additive import Additive
from tierline.prediction.link import Link
from tierline.scoring.model import Model


@pytest.fixture(scope="module")
def model():
    return handmade.model()


def texts(decision):
    return [reason.text for reason in decision.reasons]


def test_a_typical_applicant_is_approved_without_reasons(model):
    decision = model.score(applicant())

    assert decision.probabilities == pytest.approx({"good": 1 / (1 + math.exp(-2)), "bad": 1 / (1 + math.exp(2))})
    assert (decision.tier, decision.action, decision.reasons, decision.flags) == ("low", "approve", [], [])
    assert decision.score == round(600 + 20 * math.log2(math.exp(2) / 50))


def test_contributions_are_measured_from_the_average_applicant(model):
    contributions = model.contributions(applicant(amount=20_000, housing="rent"))

    assert contributions == pytest.approx({"amount": 1, "income": 0, "housing": 0.25, "late payments": -0.5})


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"housing": "boat"}, "unseen_category"),
        ({"housing": None}, "unexpected_null"),
        ({"amount": None}, "unexpected_null"),
        ({"income": 5_000_000}, "out_of_range"),
        ({"income": 7, "amount": 1_000}, "unseen_code"),
    ],
)
def test_a_value_without_evidence_is_referred_however_safe_it_scores(model, changes, code):
    decision = model.score(applicant(**changes))

    assert (decision.tier, decision.action) == ("low", "refer")
    assert [(flag.code, flag.field) for flag in decision.flags] == [(code, next(iter(changes)))]
    assert decision.reasons == decision.flags


@pytest.mark.parametrize("value", [True, "many", [1], {"a": 1}, math.inf, "NaN", "1e999", 1e39, 10**400, -1, "1\0"])
def test_a_bad_number_is_refused_by_name_and_not_echoed(model, value):
    with pytest.raises(InvalidApplicant) as refusal:
        model.score(applicant(amount=value))

    assert [problem.field for problem in refusal.value.problems] == ["amount"]
    assert "many" not in str(refusal.value)


def test_every_absent_field_is_named(model):
    with pytest.raises(InvalidApplicant, match=r"amount is required, and its name must be written exactly.*income is"):
        model.score({"Amount": 1, "housing": "own", "late payments": 0})


def test_a_record_must_be_a_mapping(model):
    with pytest.raises(InvalidApplicant, match="must be an object"):
        model.score([1, 2])


@pytest.mark.parametrize("spellings", [("Rent", " RENT ", "rent"), (3, 3.0, "3", " 3.0", np.int64(3))])
def test_spellings_of_a_category_are_one_value(model, spellings):
    decisions = [model.score(applicant(housing=spelling)) for spelling in spellings]

    assert all(decision == decisions[0] and not decision.flags for decision in decisions)


def test_unknown_keys_are_listed_and_protected_ones_change_nothing(model):
    decision = model.score(applicant(age=19, nickname="x"))

    assert decision.ignored == ["nickname"]
    assert decision.probabilities == model.score(applicant()).probabilities


def test_the_stop_switch_refers_even_a_knock_out():
    model = handmade.model(rule("amount > 0"))

    [decision] = model.decide([model.records.read(applicant())], stopped=True)

    assert decision.action == "refer"
    assert [reason.code for reason in decision.reasons] == ["stopped", "rule"]


def test_terms_come_only_with_an_offer():
    model = handmade.model("[terms.medium]\nmax_amount = 9000\nconditions = ['Payslip']\n[terms.high]\nmax_term = 6")

    assert model.score(applicant(housing="rent")).terms["conditions"] == ["Payslip"]
    assert model.score(applicant(amount=50_000)).terms is None


def test_a_tier_model_takes_the_median_tier_and_explains_it_against_low():
    linear = np.zeros((4, 3))
    linear[0, 2], linear[3, 1] = 2.0, 0.2
    compiled = Additive(np.log([0.40, 0.25, 0.35]), 4, linear=linear)
    policy = "[cutoffs]\nmedium = 0.5\nhigh = 0.5"
    model = Model(handmade.bundle(compiled, Link(kind="softmax", n_classes=3), policy))

    medium, high = (model.score(applicant(amount=amount, late_payments=1)) for amount in (11_000, 30_000))

    assert max(model.score(applicant()).probabilities.items(), key=lambda item: item[1])[0] == "low"
    assert model.score(applicant()).tier == "medium"
    assert (medium.tier, texts(medium), medium.score) == ("medium", ["Late payments is high"], None)
    assert (high.tier, texts(high)) == ("high", ["Amount is high"])


def test_the_example_is_valid_and_the_schema_requires_what_is_scored(model):
    assert model.records.example() == handmade.TYPICAL
    assert model.records.json_schema()["required"] == list(handmade.TYPICAL)
