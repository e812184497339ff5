import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from tests.support import handmade
from tests.support.handmade import CUTOFFS, applicant
from tests.support.serving import ONLY_SQLITE, refused, serving, succeeded
from tierline.engine.additive import Additive
from tierline_app.audit.verify import verify
from tierline_app.ledger.records import Answer

NEEDS_YEARS = CUTOFFS + "[fields.years]\ntype = 'number'\nexample = 3\n"
OFFERS = CUTOFFS + "[terms.medium]\nmax_amount = 20000\n[counteroffer.amount]\nstep = 1000\nminimum = 1000\n"
VARIED = [applicant(amount=4000 * step, housing=housing) for step in range(12) for housing in ("Own", "rent ", "boat")]


def library_answer(record):
    return asdict(handmade.model().score(record))


def decided_part(answer):
    return {name: answer.get(name) for name in library_answer(applicant())}


def test_an_answer_is_the_librarys_and_is_on_record_as_sent(live):
    record = applicant(amount=35_000, age=41)

    answer = succeeded(live.score(record, application_id="A-1"))

    assert decided_part(answer) == library_answer(record)
    assert (answer["action"], answer["application_id"], answer["version"]) == ("decline", "A-1", 1)
    of_hazard_models = {"pd_12m", "horizon_months", "lifetime", "curves"}
    assert set(answer) == set(Answer.model_fields) - {"counteroffer"} - of_hazard_models
    assert live.recorded() == [{"applicant": record, "answer": answer, "stopped": False}]


@pytest.mark.parametrize("explaining_cost", [1, 1e6], ids=["on the loop", "in threads"])
def test_requests_that_arrive_together_each_get_their_own_answer(live, monkeypatch, explaining_cost):
    monkeypatch.setattr(Additive, "explaining_cost", explaining_cost)
    live.key("scorer")

    with ThreadPoolExecutor(12) as threads:
        answers = [succeeded(response) for response in threads.map(live.score, VARIED)]

    assert list(map(decided_part, answers)) == list(map(library_answer, VARIED))
    assert len(live.recorded()) == len(VARIED)
    assert verify(live.database).intact


def test_a_batch_is_decided_in_order_or_not_at_all(live):
    problem = refused(live.score_batch([applicant(), applicant(income=True)]), 422, "invalid_applicant")
    assert [error["field"] for error in problem["errors"]] == ["applications.1.applicant.income"]
    assert live.recorded() == []

    answers = succeeded(live.score_batch(VARIED))["decisions"]

    assert list(map(decided_part, answers)) == list(map(library_answer, VARIED))
    assert [payload["answer"] for payload in live.recorded()] == answers


def test_a_retry_gets_the_stored_answer_even_after_a_promotion_that_changes_the_fields(live):
    first, batch = live.score(idempotency_key="one"), live.score_batch(VARIED, "many")
    reordered = dict(reversed(applicant().items()))
    assert live.score(reordered, "one").content == first.content

    live.go_live(policy=NEEDS_YEARS, acknowledge=["years"])
    again = live.score(idempotency_key="one")

    assert (again.content, again.headers["idempotent-replayed"]) == (first.content, "true")
    assert "idempotent-replayed" not in first.headers
    assert live.score_batch(VARIED, "many").content == batch.content
    refused(live.score(idempotency_key="two"), 422, "invalid_applicant")
    refused(live.score(applicant(years=2), "one"), 422, "key_reused")
    assert len(live.recorded()) == 1 + len(VARIED)


def test_a_quoted_key_is_the_bare_one_and_no_other(live):
    keys = [
        ("abc", '"abc"'),
        ('"def"', "def"),
        (r'"a\\b\"c"', r'a\b"c'),
        (r'"\"abc\""',),
        ('"abc', r'"\"abc"'),
        (r'"a\bc"', r'"\"a\\bc\""'),
        ('"ABC"', "ABC"),
        ("k" * 255, f'"{"k" * 255}"'),
    ]

    answers = [{succeeded(live.score(idempotency_key=it))["decision_id"] for it in spellings} for spellings in keys]

    assert answers == [{payload["answer"]["decision_id"]} for payload in live.recorded()]
    assert live.score_batch(VARIED, '"many"').content == live.score_batch(VARIED, "many").content
    refused(live.score(applicant(years=2), '"abc"'), 422, "key_reused")
    for key in ('""', f'"{"k" * 256}"'):
        refused(live.score(idempotency_key=key), 422, "bad_idempotency_key")


def test_one_key_on_two_replicas_at_once_makes_one_decision(live, database_url):
    live.key("scorer")
    with serving(database_url) as other, ThreadPoolExecutor(8) as threads:
        other.keys, spellings = live.keys, ["same", '"same"', '"same"', "same"] * 2
        answers = list(
            threads.map(lambda api, key: succeeded(api.score(idempotency_key=key)), [live, other] * 4, spellings)
        )

    assert answers == [live.recorded()[0]["answer"]] * 8
    assert len(live.recorded()) == 1


@ONLY_SQLITE
def test_an_idempotency_key_belongs_to_its_holder(live):
    first = succeeded(live.score(idempotency_key="same"))
    live.keys["scorer"] = succeeded(live.post("admin", "/keys", holder="branch", role="scorer", reason="New"))["key"]

    assert succeeded(live.score(idempotency_key="same"))["decision_id"] != first["decision_id"]


@ONLY_SQLITE
def test_unknown_fields_are_listed_and_not_stored(live):
    answer = succeeded(live.score(applicant(passport="X-123", nested={"a": [1]})))

    assert answer["ignored"] == ["passport", "nested"]
    assert live.recorded()[0]["applicant"] == applicant()


@ONLY_SQLITE
def test_a_model_must_be_named_once_several_are_live(api):
    refused(api.score(), 503, "model_not_live")
    api.go_live()
    api.go_live(policy="[cutoffs]\nmedium = 0.01\nhigh = 0.02\n", name="strict")

    assert "handmade, strict" in refused(api.score(), 422, "model_required")["detail"]
    assert [api.score(model=name).json()["action"] for name in ("handmade", "strict")] == ["approve", "decline"]
    refused(api.score(model="other"), 404, "unknown_model")


@ONLY_SQLITE
def test_the_example_request_scores(live):
    example = succeeded(live.get("scorer", "/models/handmade/example"))
    schema = succeeded(live.get("scorer", "/models/handmade/schema"))

    assert list(example["applicant"]) == schema["required"]
    assert succeeded(live.post("scorer", "/score", **example))["flags"] == []


def test_the_stop_switch_refers_everything_until_an_approver_resumes(live):
    succeeded(live.post("admin", "/models/handmade/stop", reason="Bureau feed is broken"))
    stopped = [succeeded(live.score()), *succeeded(live.score_batch(VARIED))["decisions"]]
    model = succeeded(live.post("approver", "/models/handmade/resumption", reason="Mended"))

    assert {(answer["action"], answer["reasons"][0]["code"]) for answer in stopped} == {("refer", "stopped")}
    assert live.score().json()["action"] == "approve"
    assert [(act["holder"], act["reason"]) for act in model["switch_history"]] == [
        ("admin-team", "Bureau feed is broken"),
        ("approver-team", "Mended"),
    ]


@ONLY_SQLITE
def test_a_counteroffer_comes_on_request_and_is_recorded(api):
    api.go_live(policy=OFFERS)

    offered = succeeded(api.score(applicant(amount=20_000), counteroffer=True))

    assert (offered["action"], offered["terms"]["max_amount"]) == ("conditional", 20_000)
    assert offered["counteroffer"]["changes"] == {"amount": 12_000}
    assert api.recorded()[0]["answer"] == offered
    assert api.score(applicant(amount=12_000)).json()["action"] == "approve"
    assert api.score(applicant(late_payments=6), counteroffer=True).json()["counteroffer"] == "none"
    assert "counteroffer" not in api.score(applicant(amount=20_000)).json()
    assert "counteroffer" not in api.score(counteroffer=True).json()


def test_a_what_if_is_marked_and_is_no_decision(live, tmp_path):
    live.register(policy=OFFERS)
    request = tmp_path / "applicant.json"
    request.write_text(json.dumps(applicant(amount=20_000)))

    answer = json.loads(
        live.command("underwriter", "models", "what-if", "handmade", 2, request, "--counteroffer").stdout
    )

    assert (answer["what_if"], answer["version"], answer["counteroffer"]["tier"]) == (True, 2, "low")
    assert answer["contributions"]["amount"] == pytest.approx(1)
    assert live.recorded() == []
    assert succeeded(live.get("auditor", f"/decisions/{answer['decision_id']}"))
