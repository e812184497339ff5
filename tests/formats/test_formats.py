"""What each released format's files held must still open, and give the same answers."""

import json
import re
import shutil
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path
from zipfile import ZipFile

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, NullPool, create_engine, insert, select, update

import tierline
from tests.formats.freeze_imports import answer_of
from tests.support.serving import refused, serving, succeeded
from tierline.engine import COMPILED_MODELS
from tierline.report.validation import write_report
from tierline.scoring.model import Model
from tierline_app.access.keys import list_keys
from tierline_app.access.permissions import database_operator
from tierline_app.audit.backup import restore_backup
from tierline_app.audit.verify import verify
from tierline_app.database.connection import Database
from tierline_app.ledger.proofs import Checkpoint, read_checkpoint
from tierline_training.recipes.document import read_recipe
from tierline_training.train import train
from tierline_training.train.imported import import_recipe

FOLDERS = sorted(Path(__file__).parent.glob("[0-9]*"))
each_format = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
KEYS_FOLDER = Path(__file__).parent / "keys_1"
KEYS_RECORD = json.loads((KEYS_FOLDER / "record.json").read_text())


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def copy_unmigrated(path, url):
    """Give an empty PostgreSQL database the file's revision and rows, as if that release had run on it."""
    source = create_engine(f"sqlite:///{path}", poolclass=NullPool)
    target = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)
    with source.connect() as reading, target.begin() as writing:
        config = Config(attributes={"connection": writing})
        config.set_main_option("script_location", "tierline_migrations:")
        command.upgrade(config, reading.exec_driver_sql("SELECT version_num FROM tierline_revision").scalar())
        writing.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'")
        schema = MetaData()
        schema.reflect(writing)
        for table in schema.sorted_tables:
            rows = reading.execute(select(*(it for it in table.columns if it.computed is None))).mappings().all()
            if table.name in ("chain_head", "tierline_revision"):
                writing.execute(update(table).values(dict(rows[0])))
            elif rows:
                writing.execute(insert(table), list(map(dict, rows)))


@pytest.fixture(params=["sqlite", "postgresql", "restored"])
def copy_url(request, folder, tmp_path):
    """The frozen database as it was left on each kind of database, or restored as a backup to PostgreSQL."""
    copy = Path(shutil.copy(folder / "tierline.db", tmp_path))
    if request.param == "sqlite":
        return f"sqlite:///{copy}"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgresql").new_database()
        copy_unmigrated(copy, url)
        return url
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


@pytest.fixture
def clock_behind(clock):
    """Three hours before the keys' database was left, which is before any of its keys ended."""
    clock.move_to(datetime.fromisoformat(KEYS_RECORD["written_at"]) - timedelta(hours=3))
    return clock


@pytest.mark.parametrize("folder", [KEYS_FOLDER], ids=["1"])
def test_keys_keep_their_state_even_if_the_clock_is_behind(folder, clock_behind, copy_url):
    def working():
        api.service.keyring.refresh()
        return {holder for holder, key in KEYS_RECORD["keys"].items() if api.get(key, "/models").is_success}

    released = Checkpoint(seq=KEYS_RECORD["rows"], hash=KEYS_RECORD["head"], at=KEYS_RECORD["written_at"])
    with Database(copy_url) as database:
        assert verify(database, [released]).problem is None
        inactive = {key.holder for key in list_keys(database, database_operator()) if not key.active}
        assert inactive == {"revoked", "revoked-in-grace", "replaced", "past-grace"}
    with serving(copy_url) as api:
        assert working() == {"untouched", "in-grace"}
        clock_behind.shift(timedelta(hours=26))
        assert working() == {"untouched", "in-grace"}
        clock_behind.shift(timedelta(hours=2))
        assert working() == {"untouched"}
        assert verify(api.database, [released]).problem is None


@pytest.mark.parametrize("folder", [KEYS_FOLDER], ids=["1"])
def test_idempotency_keys_match_in_whichever_spelling_they_were_stored(folder, copy_url):
    applicant, stored = KEYS_RECORD["applicant"], KEYS_RECORD["decisions"]
    other = applicant | {"amount": 2000}
    # What is sent, and the spelling whose decision answers it.
    retries = [
        *((key, applicant, "bare") for key in ("bare", '"bare"')),
        *((key, applicant, '"quoted"') for key in ("quoted", '"quoted"')),
        *((key, applicant, r'"a\\b\"c"') for key in (r'a\b"c', r'"a\\b\"c"')),
        *((key, applicant, key) for key in ("both", '"both"')),
        *((key, applicant, "mixed") for key in ("mixed", '"mixed"')),
        *((key, other, '"mixed"') for key in ("mixed", '"mixed"')),
    ]
    with serving(copy_url) as api:
        api.keys["scorer"] = KEYS_RECORD["scorer"]
        for key, sent, spelling in retries:
            assert succeeded(api.score(sent, key))["decision_id"] == stored[spelling], key
        for key in ("quoted", '"bare"', "both"):
            refused(api.score(other, key), 422, "key_reused")
        [answer] = succeeded(api.score_batch([applicant], "batch"))["decisions"]
        assert answer["decision_id"] == stored['"batch"']
        assert len(api.recorded()) == len(stored)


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


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("*/hazards")), ids=lambda it: it.parent.name)
def test_a_hazard_model_gives_its_stored_answer_and_trains_again(folder):
    model, [stored] = tierline.load(folder / "model.tierline"), lines(folder / "answer.json")
    applicant, answer = stored["applicant"], stored["decision"]

    again = Model(train(read_recipe(folder / "recipe.toml"), threads=1).bundle).score(applicant)

    close = {name: pytest.approx(answer[name], rel=0, abs=1e-9) for name in ("probabilities", "pd_12m")}
    assert {name: asdict(model.score(applicant))[name] for name in answer} == answer | close
    assert asdict(model.curves(applicant)) == {name: pytest.approx(it) for name, it in stored["curves"].items()}
    assert again.probabilities == pytest.approx(answer["probabilities"], abs=0.02)


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("*/imports")), ids=lambda it: it.parent.name)
def test_imported_models_give_their_stored_answers_and_the_recipe_imports_again(folder):
    [stored] = lines(folder / "answers.json")
    models = {name: tierline.load(folder / "bundles" / f"{name}.tierline") for name in stored["answers"]}
    again = Model(import_recipe(read_recipe(folder / "recipe.toml")).bundle)

    for name, model in models.items():
        for applicant, expected in zip(stored["applicants"], stored["answers"][name], strict=True):
            found = answer_of(model, applicant)
            assert found.pop("probabilities", 0) == pytest.approx(expected.pop("probabilities", 0), rel=0, abs=1e-9)
            assert {key: found[key] for key in expected} == expected
    assert again.score(stored["applicants"][0]).score == stored["answers"]["points"][0]["score"]


def test_every_kind_of_compiled_model_has_a_frozen_bundle():
    kinds = set()
    for path in Path(__file__).parent.glob("**/bundles/*.tierline"):
        with ZipFile(path) as bundle:
            kinds.update(re.findall(r'"(?:form|kind)": ?"(\w+)"', bundle.read("manifest.json").decode()))

    assert kinds >= COMPILED_MODELS.keys()
