"""Model files, from the command line: whole ones, and those that are damaged or too large."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import tierline
from tests.support import foreign_models
from tests.support.foreign_models import fitted
from tests.support.imports import imported, loans, translated
from tierline_cli.main import app
from tierline_training.importing.formats.reader import MAX_MODEL_BYTES
from tierline_training.importing.translation.signals import BadModel

IMPORT = "loans.csv --target bad --bad 1 -o old.tierline"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans().to_csv("loans.csv", index=False)
    return lambda line: CliRunner().invoke(app, line.split())


@pytest.mark.parametrize("name", ["xgboost.json", "xgboost.ubj", "lightgbm.txt", "catboost.cbm", "catboost.json"])
def test_a_boosters_file_imports_with_its_categories_and_is_refused_when_cut_short(run, name):
    library = name.partition(".")[0]
    pytest.importorskip(library)
    model, laid_out = fitted(getattr(foreign_models, f"{library}_model"), 1)
    foreign_models.save(model, name)

    result = run(f"import {name} {IMPORT}")

    assert result.exit_code == 0, result.exception
    assert "probes of thresholds" in result.stdout and "Parity" in Path("old.html").read_text()
    ours = tierline.load("old.tierline").score_frame(loans(200, 1)).filter(regex="bad").iloc[:, 0]
    assert_allclose(ours, model.predict_proba(laid_out(loans(200, 1)))[:, 1], atol=1e-5)
    Path(name).write_bytes(Path(name).read_bytes()[:3000])
    with pytest.raises(BadModel, match=f"Cannot import {name}"):
        translated(name, loans())


def test_an_xgboost_file_needs_scores_where_a_code_may_stand_for_missing(tmp_path):
    import xgboost

    book, path = loans()[["income", "months_employed", "bad"]].fillna(-999), tmp_path / "m.json"
    model = xgboost.XGBClassifier(n_estimators=3).fit(book.iloc[:, :2], book["bad"])
    model.save_model(path)

    for saved in (path, model.get_booster()):
        with pytest.raises(BadModel, match="holds -999"):
            imported(saved, book)
    proved = imported(path, book.assign(pd=model.predict_proba(book.iloc[:, :2])[:, 1]), scores="pd")
    assert len(proved.model.bundle.evidence.imported.checks) == 2


def test_a_saved_recipe_can_be_corrected_and_imported_again_by_train(run):
    import xgboost

    xgboost.XGBClassifier(n_estimators=3).fit(loans()[["income", "debt_ratio"]].to_numpy(), loans()["bad"]).save_model(
        "m.json"
    )
    assert "does not name them" in str(run(f"import m.json {IMPORT}").exception)
    assert run(f"import m.json {IMPORT} --features income,debt_ratio --save-recipe old.toml").exit_code == 0
    Path("old.toml").write_text(
        Path("old.toml").read_text().replace("[reasons.income]", '[reasons.income]\ncode = "R7"')
    )

    assert run("train old.toml -o again.tierline").exit_code == 0

    first, second = (
        tierline.load(it).score({"income": 15_000, "debt_ratio": 0.7}) for it in ("old.tierline", "again.tierline")
    )
    assert first.probabilities == second.probabilities and "R7" in [it.code for it in second.reasons]


ENTITIES = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"a": 1}), "is a pickle"),
        (gzip.compress(pickle.dumps({"a": 1})), "is a pickle"),
        (f'<!DOCTYPE PMML [<!ENTITY e0 "x">{ENTITIES}]><PMML>&e12;</PMML>'.encode(), "declares a document type"),
        (b"<PMML>" + b"<Node>" * 100_000, "nested 250 deep"),
        (b"<PMML><Header>", "not well-formed"),
        (b"<html></html>", "not PMML"),
        (b"[" * 100_000, "not a whole model"),
        (b"", "it is not PMML, a model of"),
        (np.random.default_rng(0).bytes(5000), "Cannot (read|import)"),
        (b"a,b\n" * 2_000_000, "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model_gets_a_clear_refusal(tmp_path, content, message):
    (path := tmp_path / "model").write_bytes(content)

    with pytest.raises(tierline.TierlineError, match=message):
        translated(path, loans())


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "model.pmml").open("wb") as file:
        file.truncate(100 * MAX_MODEL_BYTES)

    with pytest.raises(BadModel, match="over the limit of 200 MiB"):
        translated(path, loans())
