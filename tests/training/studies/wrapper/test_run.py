import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from tierline.errors import TierlineError
from tierline.stats.metrics import measure
from tierline_cli.main import app
from tierline_training.recipes.document import read_recipe
from tierline_training.studies.wrapper import design
from tierline_training.studies.wrapper.design import BOOKS, MODES, TRANSFORMS, LearnerSpec, Scope
from tierline_training.studies.wrapper.run import run_wrapper_study
from tierline_training.train import train

pytestmark = pytest.mark.stress


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The quick study with two of its learners, on made-up books of the real ones' shape."""
    data, output = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("study")
    random = np.random.default_rng(0)
    for source, width, first_class in zip(BOOKS.values(), (24, 14), (1, 0), strict=True):
        fields = random.integers(0, 5, (200, width))
        bad = fields[:, 1] + random.normal(0, 1, 200) > 2.5
        np.savetxt(data / source.file, np.column_stack([fields, first_class + bad]), fmt="%d")
    learners = {
        "tree": LearnerSpec(title="Tree", grid={"depth": [1, 3]}),
        "knn": LearnerSpec(title="KNN", grid={"neighbours": [1, 9]}),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(design, "read_learners", lambda: learners)
        patch.setattr(Scope, "seeds", range(1, 3))
        run_wrapper_study(data, output, Scope(quick=True))
    return output


@pytest.mark.parametrize("mode", MODES)
def test_a_written_recipe_trains_to_the_figures_in_the_tables(study, mode):
    training = train(read_recipe(study / "recipes" / f"australian-tree-{mode}.toml"), threads=1)
    splits = pl.read_csv(study / "splits.csv").filter(Book="australian", Learner="tree", Mode=mode, Seed=1)

    metrics = measure(training.dataset.test.labels, training.test_probabilities)
    assert splits.select("Accuracy", "AUC").row(0) == pytest.approx((metrics["accuracy"], metrics["auc"]))
    assert set((splits["Fields"][0] or "").split()) in (set(), set(training.dataset.factors))


def test_the_report_has_the_papers_figures_beside_ours(study):
    ranking = pl.read_csv(study / "ranking_german.csv")
    ranks = pl.read_csv(study / "transform_ranks_german.csv").filter(Ranks="Ours")
    fields = pl.read_csv(study / "fields_australian.csv")

    assert ranking.filter(Learner="Tree", Mode="defaults")["Paper's accuracy"].item() == 0.6633
    assert ranking["Mean rank"].is_sorted() and ranking.height == 8
    assert sum(ranks.select(TRANSFORMS.values()).row(0)) == pytest.approx(sum(range(1, 8)))
    assert fields["Best subset"].str.starts_with("A2").all()
    assert "quick form" in (study / "report.html").read_text()


def test_the_command_names_missing_data_before_writing_anything(tmp_path):
    result = CliRunner().invoke(app, ["study", "wrapper", "--data", str(tmp_path), "-o", str(tmp_path / "out")])

    assert isinstance(result.exception, TierlineError) and "german.data-numeric" in str(result.exception)
    assert not (tmp_path / "out").exists()
