import pytest

from tests import handmade
from tests.handmade import applicant, rule
from tierline import BadPolicy, InvalidApplicant

DECLARED = """
[fields]
alert = { type = "boolean", example = false }
channel = { type = "category", example = "web" }
opened = { type = "date", example = "2020-01-31" }
[aliases]
late = "late payments"
"""
EXTRA = {"alert": True, "channel": "Broker", "opened": "2024-03-01"}


@pytest.mark.parametrize(
    ("when", "fires"),
    [
        ("income > amount * 2", True),
        ("3 / 2 == 1.5", True),
        ("amount == 10000 && late in [0, 1]", True),
        ("housing == 'OWN'", True),
        ("housing in ['Rent', '3']", False),
        ("alert && channel.startsWith('BRO') // a comment, with 2 'quotes'", True),
        ("alert == false", False),
        ("opened > '2024-02-29'", True),
        ("income != null && income < -1e3", False),
        ("(housing == 'own' ? amount : 0) > 5", True),
        ("amount > 1 && housing == 'own' && income > 1", True),
    ],
)
def test_rules_read_as_an_analyst_expects(when, fires):
    decision = handmade.model(DECLARED + rule(when)).score(applicant(**EXTRA))

    assert (decision.action, decision.rules) == (("decline", ["rule"]) if fires else ("approve", []))


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("incom > 1", "Did you mean income"),
        ("housing == 3", "Put categories and dates in quotes"),
        ("'5' == amount", "Put categories and dates in quotes"),
        ("housing in ['own', 3]", "Put categories and dates in quotes"),
        ("housing == amount", "compares housing"),
        ("alert == 'true'", "a boolean"),
        ("housing == 'rented'", "not one of its categories"),
        ("housing > 'own'", "no order"),
        ("opened > '01/02/2024'", "Write dates like"),
        ("amount > 1 and income > 1", "Write &&"),
        ("amount = 1", "not valid CEL"),
        ("amount + 1", "true or false"),
        ("amount > 1e6 && income", "true or false"),
        ("[1, 2].all(x, x > 0)", "can only call"),
        ("age < 18", "protected"),
        ("(" * 50 + "true" + ")" * 50, "deep"),
        ("amount > 1" + " " * 3000, "at most 2000"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_cause(when, message):
    with pytest.raises(BadPolicy, match=message):
        handmade.model(DECLARED + rule(when))


def test_the_longest_chain_of_operators_neither_crashes_nor_misreads():
    model = handmade.model(rule("amount" + "+1" * 40 + ">10039"))
    assert model.score(applicant()).action == "decline"
    with pytest.raises(BadPolicy, match="Split it"):
        handmade.model(rule("amount" + "+1" * 990 + ">1"))


def test_a_rule_that_cannot_be_evaluated_refers():
    decision = handmade.model(rule("income < 1000")).score(applicant(income=None, amount=1_000))

    assert decision.action == "refer"
    assert decision.reasons[0].text == "The rule rule could not be checked"


def test_a_word_that_is_not_true_or_false_does_not_pass_for_false():
    model = handmade.model(DECLARED + rule("alert"))

    assert model.score(applicant(**EXTRA | {"alert": "maybe"})).action == "refer"


def test_a_knock_out_beats_a_referral_and_a_flag_and_comes_first():
    model = handmade.model(rule("amount > 1", "refer", "check") + rule("amount > 2", "decline", "out"))

    decision = model.score(applicant(housing="boat"))

    assert decision.action == "decline"
    assert [reason.code for reason in decision.reasons] == ["out", "check", "unseen_category"]


def test_a_justified_protected_field_can_be_read_and_refers_when_absent():
    model = handmade.model("[protected]\nage = 'Legal minimum'\n" + rule("age < 18"))

    actions = [model.score(applicant(**extra)).action for extra in ({"age": 17}, {"age": 18}, {})]

    assert actions == ["decline", "approve", "refer"]


def test_a_declared_field_is_required_and_in_the_example():
    model = handmade.model(DECLARED + rule("alert"))

    assert model.score(model.records.example()).action == "approve"
    with pytest.raises(InvalidApplicant, match="alert is required"):
        model.score(applicant())
