"""Write examples of the present formats: python -m tests.formats.freeze tests/formats/N"""

import json
import sqlite3
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import tierline
from tests.formats.freeze_imports import write_imports
from tests.support.loan_books import loan_book
from tests.support.open_books import AS_OF, drafted, open_loans
from tests.support.serving import eventually, serving, succeeded
from tierline.bundle.archive import write_bundle
from tierline_training.recipes.document import read_recipe
from tierline_training.train import train

FIRST = Path(__file__).parent / "1"
# What later formats added to the first one's recipe and policy.
COLUMNS = {
    "country": {"type": "category", "not_missing": ["NA"]},
    "card_use": {"type": "number", "unit": "%"},
    "debt_ratio": {"unit": "", "monotone": "increasing", "concept": "debt"},
    "income": {"monotone": "decreasing", "source": "application"},
    "housing": {"order": ["rent", "mortgage", "own"], "monotone": "decreasing"},
    "months_employed": {"null_means": "none"},
    "delinquencies": {"monotone": "increasing", "source": "bureau", "refer_on_null": True, "concept": "debt"},
}
REASONS = {"housing": {"low": "Your home is mortgaged", "categories": {"rent": "You do not own your home"}}}
FIELDS = """[fields]
postcode = { type = "category", example = "10115" }
at_address = { type = "number", example = 24, unit = "months" }
"""
RULE = """
[[rules]]
code = "area"
when = "postcode.startsWith('01') && (country == 'NA' || at_address < 6)"
action = "refer"
text = "We need to confirm your address"

[sources]
debt_ratio = "bureau"

[letter]
money = "${value}"

[letter.notices.bureau]
source = "bureau"
text = "You may ask the bureau for a copy of its report."
"""
LEARNERS = ("logistic", "scorecard", "auto")


def book(rows, seed):
    random = np.random.default_rng(seed)
    more = {"country": random.choice(["ZA", "NA", "BW"], rows), "card_use": random.integers(2, 100, rows)}
    return loan_book(rows, seed).drop("borrower").with_columns(**more)


def write_lines(path, items):
    path.write_text("".join(json.dumps(item) + "\n" for item in items))


def write_models(folder):
    """Write the book, recipe, policy, bundles and their answers, and return some applicants."""
    book(300, seed=0).write_csv(folder / "loans.csv")
    (folder / "recipe.toml").write_text(
        read_recipe(FIRST / "recipe.toml").edited({"columns": COLUMNS, "reasons": REASONS}).text
    )
    (folder / "policy.toml").write_text((FIRST / "policy.toml").read_text().replace("[fields]\n", FIELDS) + RULE)
    for learner in LEARNERS:
        recipe = read_recipe(folder / "recipe.toml").with_learner(learner)
        if learner != "logistic":
            recipe = recipe.edited({"preprocessing": None})
        write_bundle(train(recipe, threads=1).bundle, folder / "bundles" / f"{learner}.tierline")
    later = book(24, seed=1).drop("loan_id", "issued", "status", "grade")
    later = later.with_columns(card_use=pl.format("{}%", "card_use"), fraud_alert=False, at_address=pl.lit("30 months"))
    applicants = later.with_columns(postcode=pl.lit("10115")).to_dicts()
    applicants[1] |= {"postcode": "01067", "country": "NA"}
    applicants[2] |= {"fraud_alert": None, "housing": "boat"}
    applicants[3] |= {"age": 17}
    write_lines(folder / "applicants.jsonl", applicants[:5])
    answers = []
    for learner, policy in [*((learner, None) for learner in LEARNERS), ("logistic", "policy.toml")]:
        model = tierline.load(folder / "bundles" / f"{learner}.tierline", policy and folder / policy)
        answers.append(
            {"bundle": learner, "policy": policy, "answers": [asdict(model.score(it)) for it in applicants[:5]]}
        )
    write_lines(folder / "answers.jsonl", answers)
    return applicants


def write_hazard_model(folder):
    """Write a pooled recipe of open loans, its bundle, and one applicant's answer."""
    folder.mkdir()
    open_loans(200, seed=1).export().write_csv(folder / "more.csv")
    recipe = drafted(open_loans(600).export(lag=3), folder).recipe_file.with_learner("logistic")
    recipe = recipe.edited({"pool": [{"path": "more.csv"}], "timing": {"as_of": AS_OF, "lag": 3, "horizon": 36}})
    (folder / "recipe.toml").write_text(recipe.text)
    write_bundle(train(recipe, threads=1).bundle, folder / "model.tierline")
    model = tierline.load(folder / "model.tierline")
    applicant = model.records.example() | {"term_months": 48, "debt_ratio": 0.6}
    answer = {"decision": asdict(model.score(applicant)), "curves": asdict(model.curves(applicant))}
    write_lines(folder / "answer.json", [{"applicant": applicant, **answer}])


def fill_database(api, folder, applicants):
    """Use each table, and return what the database must go on saying."""
    policy, why = (folder / "policy.toml").read_text(), {"reason": "For the example"}
    api.go_live((folder / "bundles" / "logistic.tierline").read_bytes(), policy)
    succeeded(api.register((folder / "bundles" / "scorecard.tierline").read_bytes(), policy))
    succeeded(api.post("modeller", "/models/cards/versions/2/shadow", **why))
    request = {"applicant": applicants[0], "application_id": "A-0", "counteroffer": True}
    first = succeeded(api.score(idempotency_key='"first-try"', **request))
    rest = [
        succeeded(api.score(it, application_id=f"A-{at}", counteroffer=True))
        for at, it in enumerate(applicants[1:12], 1)
    ]
    rest += succeeded(api.score_batch(applicants[12:], ids=[f"B-{at}" for at in range(12)]))["decisions"]
    succeeded(api.post("modeller", "/models/cards/versions/2/what-if", applicant=applicants[0]))
    overridden, erased, *booked = (it for it in rest if it["action"] in ("approve", "conditional"))
    review = {"action": "decline", "note": "The payslip did not match", "reasons": ["Income could not be confirmed"]}
    succeeded(api.post("underwriter", f"/decisions/{overridden['decision_id']}/reviews", **review))
    outcomes = [
        {"application_id": it["application_id"], "status": "good" if at % 4 else "bad"} for at, it in enumerate(booked)
    ]
    succeeded(api.post("modeller", "/outcomes", outcomes=outcomes, matured=True, **why))
    eventually(lambda: not succeeded(api.get("auditor", "/models/cards/versions/2/shadow"))["rows_behind"])
    succeeded(api.post("auditor", "/holds", application_id="A-0", **why))
    succeeded(api.post("admin", "/erasures", application_id=erased["application_id"], despite_retention=True, **why))
    for holder, act, more in (("replaced", "rotation", {"grace_hours": 0}), ("revoked", "revocation", {})):
        key = succeeded(api.post("admin", "/keys", holder=holder, role="scorer", **why))
        succeeded(api.post("admin", f"/keys/{key['id']}/{act}", **more, **why))
    succeeded(api.approve(2, "cards"))
    succeeded(api.promote(2, "cards"))
    write_lines(folder / "checkpoint.json", [succeeded(api.post("auditor", "/audit/checkpoints", **why))])
    return {
        "replayed": len(rest),
        "erased": 1,
        "overridden": overridden["decision_id"],
        "outcomes": len(outcomes),
        "shadowed": succeeded(api.get("auditor", "/models/cards/versions/2/shadow"))["compared"],
        "referrals": [it["decision_id"] for it in (first, *rest) if it["action"] == "refer"],
        "retry": {"key": api.key("scorer"), "idempotency_key": "first-try", "request": request, "answer": first},
    }


def freeze(folder):
    folder.mkdir()  # It fails if the folder exists, since examples are never written twice.
    applicants = write_models(folder)
    write_hazard_model(folder / "hazards")
    write_imports(folder / "imports")
    with TemporaryDirectory() as scratch:
        with serving(f"sqlite:///{scratch}/tierline.db") as api:
            record = fill_database(api, folder, applicants)
        with closing(sqlite3.connect(f"{scratch}/tierline.db")) as database:
            database.execute("VACUUM INTO ?", [str(folder / "tierline.db")])
    (folder / "record.json").write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))
