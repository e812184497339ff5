import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import tierline
from tests.support.loan_books import loan_book, trained_bundle
from tierline.bundle.archive import write_bundle
from tierline.scoring.model import Model

BOOK = loan_book(500).drop("grade")


def test_frames_and_a_file_of_the_same_rows_give_the_same_model(tmp_path):
    BOOK.write_csv(path := tmp_path / "loans.csv")
    typed = pd.read_csv(path, parse_dates=["issued"], dtype={"housing": "category", "months_employed": "Int64"})
    books = path, BOOK, pd.read_csv(path), typed.set_index("loan_id")

    results = [tierline.train(it, "status", "default", learner="logistic", progress=False) for it in books]

    for result in results[1:]:
        assert result.model.schema.factors == results[0].model.schema.factors
        assert_array_equal(result.model.score_frame(BOOK), results[0].model.score_frame(BOOK))
    assert [type(it.metrics) for it in results[1:3]] == [pl.DataFrame, pd.DataFrame]


def test_a_draft_is_changed_in_code_then_trained_or_saved(tmp_path):
    draft = tierline.draft(BOOK, "status", "default", name="cards", progress=False)
    assert draft.columns.filter(column="sex")["role"].item() == "protected"

    draft.exclude("amount").set("debt_ratio", maximum=1).let_in("age", "A legal minimum").edit(split={"test": 0.3})
    result = draft.train("tree", depth=2, progress=False)

    model = tierline.load(result.save(tmp_path / "cards.tierline"))
    assert {it.name for it in model.schema.scored} & {"amount", "age"} == {"age"}
    assert "depth = 2" in result.recipe and "The protected field age is scored: A legal minimum" in repr(result)
    with pytest.raises(tierline.TierlineError, match="income"):
        draft.set("incme", maximum=1)
    with pytest.raises(tierline.TierlineError, match="Save the frame"):
        draft.save(tmp_path / "cards.toml")
    draft.save(tmp_path / "cards.toml", book=tmp_path / "loans.csv")
    assert 'path = "loans.csv"' in (tmp_path / "cards.toml").read_text()


@pytest.mark.parametrize("missing", [np.nan, np.float32("nan"), pd.NA, pd.NaT])
def test_a_record_may_hold_pandas_missing_values(missing):
    model = Model(trained_bundle())
    record = model.records.example()

    found = model.score(record | {"months_employed": missing, "purpose": missing})

    assert found == model.score(record | {"months_employed": None, "purpose": None})


def test_scoring_loads_no_learner_library(tmp_path):
    write_bundle(trained_bundle(), path := tmp_path / "model.tierline")
    code = (
        "import sys, tierline; light = 'numpy' not in sys.modules; model = tierline.load(sys.argv[1]);"
        "model.score(model.records.example());"
        "print(light, {'tierline_training', 'sklearn', 'xgboost', 'pandas'} & set(sys.modules))"
    )

    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "True set()\n"


def test_the_example_notebook_runs(tmp_path, monkeypatch, pytestconfig):
    notebook = json.loads((pytestconfig.rootpath / "docs" / "examples" / "german-credit.ipynb").read_text())
    monkeypatch.chdir(tmp_path)
    names = {}

    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)

    assert tierline.load("german.tierline").bundle.learner == "scorecard" and Path("german.pmml").exists()
    assert "auc" in names["check"].comparison["metric"].tolist()
    assert names["result"].report._repr_html_().startswith("<iframe sandbox")


def test_arguments_of_the_wrong_shape_are_refused_in_words():
    loans = loan_book(100, 0)

    with pytest.raises(tierline.TierlineError, match="`target` is the name of a column"):
        tierline.train(loans, loans["status"], "default")
    with pytest.raises(tierline.TierlineError, match="`scale` has three numbers"):
        tierline.import_model("card.csv", loans, "status", "default", scale=600)
    with pytest.raises(tierline.TierlineError, match="The model is None"):
        tierline.import_model(None, loans, "status", "default")
