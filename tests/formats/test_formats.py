"""What each released format's files held must still open, and give the same answers."""

import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path
from zipfile import ZipFile

import pytest

import tierline
from app.audit.checkpoints import read_checkpoint
from app.audit.verify import verify
from app.backup.files import restore_backup
from app.database.connection import Database
from app.keys.roles import database_operator
from tests.serving import serving, succeeded
from tierline.engine import FORMS
from tierline.report.validation import write_report
from training.recipes.document import read_recipe
from training.train import train

FOLDERS = sorted(Path(__file__).parent.glob("[0-9]*"))
each_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(params=["sqlite", "postgresql"])
def copy_url(request, folder, tmp_path):
    """The frozen database as it was left, or moved to PostgreSQL."""
    copy = Path(shutil.copy(folder / "tierline.db", tmp_path))
    if request.param == "sqlite":
        return f"sqlite:///{copy}"
    url = request.getfixturevalue("postgresql_url")
    with Database(url) as database:
        restore_backup(copy, database, database_operator(), "Move to PostgreSQL")
    return url


@each_format
def test_the_database_verifies_replays_and_carries_on(folder, copy_url):
    record = json.loads((folder / "record.json").read_text())
    retry, checkpoints = record["retry"], [read_checkpoint(folder / "checkpoint.json")]
    with serving(copy_url) as api:
        replay = succeeded(api.post("auditor", "/replays", reason="After an upgrade"))
        assert (replay["differences"], replay["replayed"], replay["erased"]) == (
            {},
            record["replayed"],
            record["erased"],
        )

        assert succeeded(api.get("auditor", f"/decisions/{record['overridden']}"))["final_action"] == "decline"
        referrals = succeeded(api.get("auditor", "/referrals"))["decisions"]
        assert [referral["decision_id"] for referral in referrals] == record["referrals"]
        assert succeeded(api.get("auditor", "/models/cards/versions/2/shadow"))["compared"] == record["shadowed"]
        report = succeeded(api.get("auditor", "/models/cards/monitoring", version=1))
        assert report["backtest"]["mature"] == record["outcomes"]

        api.keys["scorer"] = retry["key"]
        assert succeeded(api.score(idempotency_key=retry["idempotency_key"], **retry["request"])) == retry["answer"]
        assert succeeded(api.score(**retry["request"]))["version"] == 2
        assert verify(api.database, checkpoints).problem is None


@pytest.mark.parametrize(
    ("folder", "stored"),
    [
        pytest.param(folder, stored, id=f"{folder.name}-{stored['bundle']}-{stored['policy'] or 'draft'}")
        for folder in FOLDERS
        for stored in lines(folder / "answers.jsonl")
    ],
)
def test_a_bundle_gives_its_stored_answers_and_a_report(folder, stored, tmp_path):
    policy = stored["policy"] and folder / stored["policy"]
    model = tierline.load(folder / "bundles" / f"{stored['bundle']}.tierline", policy)

    for applicant, answer in zip(lines(folder / "applicants.jsonl"), stored["answers"], strict=True):
        expected = answer | {"probabilities": pytest.approx(answer["probabilities"], rel=0, abs=1e-9)}
        decision = asdict(model.score(applicant))
        assert {name: decision[name] for name in expected} == expected
    write_report(model.bundle, "0" * 64, tmp_path / "report.html")
    assert "ROC curve" in (tmp_path / "report.html").read_text()


@each_format
def test_the_recipe_trains_the_model_that_it_did(folder):
    """Not to the last bit, since the learner's library may have changed."""
    frozen = tierline.load(folder / "bundles" / "logistic.tierline").bundle

    again = train(read_recipe(folder / "recipe.toml"), threads=1).bundle

    assert again.schema.columns == frozen.schema.columns
    assert again.evidence.metrics["auc"].value == pytest.approx(frozen.evidence.metrics["auc"].value, abs=0.01)


def test_every_model_form_has_a_frozen_bundle():
    kinds = set()
    for path in Path(__file__).parent.glob("*/bundles/*.tierline"):
        with ZipFile(path) as bundle:
            kinds.update(re.findall(r'"(?:form|kind)": ?"(\w+)"', bundle.read("manifest.json").decode()))

    assert kinds >= FORMS.keys()
