from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from tierline_cli.main import app
from tierline_training.recipes.document import read_recipe
from tierline_training.studies.tiers import run
from tierline_training.studies.tiers.design import BOOKS, packaged_recipe
from tierline_training.train import train

pytestmark = pytest.mark.stress

ROWS = 150


def made_up(book):
    """Random rows with the columns of the real book."""
    recipe, random = packaged_recipe(book.key, Path()).recipe, np.random.default_rng(0)
    target = recipe.target
    columns = {name: random.integers(0, 9, ROWS) for name in recipe.columns}
    level = random.integers(0, 3, ROWS)
    for name in target.reads:
        if target.column:
            by_level = [target.low[0], target.medium[0], target.high[0]]
        elif target.worst_of:
            by_level = [0, *target.bands]
        elif risk := target.score[name].risk:
            by_level = [sorted(risk, key=risk.get)[at] for at in (0, len(risk) // 2, -1)]
        else:
            by_level = np.linspace(*target.score[name].range, 3)
        columns[name] = np.array(by_level)[level]
    if id_column := recipe.column_for("id"):
        columns[id_column] = np.arange(ROWS)
    return pl.DataFrame(columns)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    data, output = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("study")
    for book in BOOKS:
        made_up(book).write_csv(data / book.source.file, include_header=book.key != "german", check_extension=False)
    with joblib.parallel_config(backend="sequential"):
        run.run_tiers_study(data, output, quick=True)
    return data, output


def test_the_tables_put_our_figures_and_intervals_beside_the_papers(folders):
    table = pl.read_csv(folders[1] / "published.csv")

    assert table.filter(Book="Taiwan", Learner="forest", Metric="High-tier AUC")["Published"].item() == 0.954
    assert table["Ours"].is_between(table["Ours low"], table["Ours high"]).all()
    assert "reconstructions" in (folders[1] / "report.html").read_text()


def test_letting_the_rules_columns_in_turns_chance_into_near_certainty(folders):
    table = pl.read_csv(folders[1] / "leakage_accuracy.csv").filter(Learner="xgboost")

    assert table["Controlled"].max() < 0.65
    assert table["Rule's columns let in"].min() > 0.95


def test_a_runs_recipe_trains_to_the_same_figure_and_a_leaky_one_is_blocked(folders):
    evidence = train(read_recipe(folders[1] / "recipes" / "taiwan-smote-first-logistic.toml")).bundle.evidence

    reported = pl.read_csv(folders[1] / "leakage_auc.csv").filter(Book="Taiwan", Learner="logistic")
    assert evidence.metrics["auc"].value == pytest.approx(reported["SMOTE before the split"].item())
    assert evidence.blockers


def test_an_interrupted_study_runs_only_what_is_missing(folders):
    before, steps = (folders[1] / "report.html").read_bytes(), []
    next((folders[1] / "cells").iterdir()).unlink()

    run.run_tiers_study(*folders, quick=True, progress=lambda *step: steps.append(step))

    assert steps[0] == ("Resuming the study", 42, 43)
    assert (folders[1] / "report.html").read_bytes() == before


def test_missing_data_is_named_with_where_it_is_published(tmp_path):
    result = CliRunner().invoke(app, ["study", "tiers", "--data", str(tmp_path), "-o", str(tmp_path / "out")])

    assert all(f"{book.source.file}: {book.source.title}, published at" in str(result.exception) for book in BOOKS)
