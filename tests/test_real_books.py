"""On real loans: a book, a recipe, a bundle, a live version, and the same answer through every interface."""

import polars as pl
import pytest
from typer.testing import CliRunner

import tierline
from tests.support.serving import succeeded
from tests.support.shared_data import real_book
from tierline_cli.main import app
from tierline_training.recipes.document import read_recipe
from tierline_training.studies.tiers.design import packaged_recipe

pytestmark = pytest.mark.stress

ROWS = 300
# Two folds and, for the outcomes, few trees keep this quick. Neither changes the path that is tested.
QUICK_SPLIT = {"split": {"folds": 2}}
OUTCOMES = {
    "taiwan_default.csv.gz": ("default payment next month", "1", 0.75),
    "lending_club_2007_2011.csv.gz": ("loan_status", "Charged Off", 0.68),
}


def command(*arguments):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments])
    assert result.exit_code == 0, (result.output, result.exception)


def train(folder, recipe):
    (folder / "recipe.toml").write_text(recipe.text)
    command("train", folder / "recipe.toml", "-o", folder / "model.tierline")
    return folder / "model.tierline"


@pytest.fixture(scope="module")
def taiwan_tiers(tmp_path_factory):
    recipe = packaged_recipe("taiwan", real_book("taiwan_default.csv.gz").resolve())
    plain = recipe.edited({"preprocessing": None, "learner": {"calibrate": None}, **QUICK_SPLIT})
    return train(tmp_path_factory.mktemp("tiers"), plain)


def assert_every_door_agrees(api, bundle, book, folder):
    model = tierline.load(bundle)
    applicants = pl.read_csv(book, n_rows=ROWS).select(model.records.required)
    applicants.write_csv(folder / "applicants.csv")
    command("score", bundle, folder / "applicants.csv", "-o", folder / "scored.csv")
    api.go_live(bundle.read_bytes())
    records = applicants.to_dicts()

    served = succeeded(api.score_batch(records))["decisions"]
    served[:20] = [succeeded(api.score(record)) for record in records[:20]]

    for record, answer, row in zip(records, served, pl.read_csv(folder / "scored.csv").to_dicts(), strict=True):
        decision = model.score(record)
        reasons = [reason.text for reason in decision.reasons]
        assert (answer["tier"], answer["action"]) == (row["tier"], row["action"]) == (decision.tier, decision.action)
        assert answer["probabilities"] == {name: row[f"p_{name}"] for name in model.classes} == decision.probabilities
        assert [reason["text"] for reason in answer["reasons"]] == reasons
        assert [row[f"reason_{place}"] for place in range(1, 5) if row[f"reason_{place}"]] == reasons
    assert {answer["action"] for answer in served} >= {"approve", "conditional", "decline"}
    assert len(api.recorded()) == ROWS + 20
    assert api.command("auditor", "audit", "verify").exit_code == 0


def test_taiwan_tiers_are_accurate_without_the_columns_that_define_them(taiwan_tiers):
    bundle = tierline.load(taiwan_tiers).bundle

    assert bundle.evidence.metrics["accuracy"].value >= 0.85
    assert not {"ID", "PAY_0", "PAY_6", "default payment next month"} & set(bundle.schema.columns)


def test_taiwan_tiers_get_one_answer_from_the_api_a_file_and_the_library(api, taiwan_tiers, tmp_path):
    assert_every_door_agrees(api, taiwan_tiers, real_book("taiwan_default.csv.gz"), tmp_path)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("name", OUTCOMES)
def test_a_default_outcome_goes_from_the_raw_book_to_the_api(api, name, tmp_path):
    target, bad, least_auc = OUTCOMES[name]
    command("init", real_book(name), "--target", target, "--bad", bad, "-o", tmp_path / "recipe.toml")
    quick = {"learner": {"name": "xgboost", "settings": {"trees": 40, "depth": 3, "rate": 0.2}}, **QUICK_SPLIT}
    bundle = train(tmp_path, read_recipe(tmp_path / "recipe.toml").edited(quick))

    # Far above that would mean a leak.
    assert least_auc < tierline.load(bundle).bundle.evidence.metrics["auc"].value < least_auc + 0.06
    assert_every_door_agrees(api, bundle, real_book(name), tmp_path)
