"""`tierline train`: from a recipe to a bundle and its validation report."""

from pathlib import Path
from typing import Annotated

import typer

from tierline.runtime.progress_display import showing_progress
from tierline_cli.options.common import Cluster, check_distinct, check_writable

app = typer.Typer()


@app.command()
def train(
    recipe: Annotated[Path, typer.Argument(help="The recipe, such as one that `tierline init` drafted.")],
    learner: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this learner, with its defaults, in place of the recipe's.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="BUNDLE", help="Where to write. [default: models/NAME.tierline]"),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write each test row's class and probabilities.")
    ] = None,
    cluster: Cluster = None,
) -> None:
    """Train a recipe, and write its bundle with a validation report beside it."""
    from tierline.bundle.archive import write_bundle
    from tierline.files.output import replacing
    from tierline.report.validation import write_report
    from tierline.runtime.parallel import on_cluster
    from tierline.tables.writer import csv_bytes
    from tierline_training.recipes.document import read_recipe
    from tierline_training.train import run_recipe, summary

    recipe_file = read_recipe(recipe)
    if learner:
        recipe_file = recipe_file.with_learner(learner)
    bundle = output or Path("models") / f"{recipe_file.recipe.name}.tierline"
    if bundle.is_dir():
        bundle /= f"{recipe_file.recipe.name}.tierline"
    report = bundle.with_suffix(".html")
    for book in recipe_file.books:
        check_distinct({"recipe": recipe, "book": book}, bundle=bundle, report=report, predictions=predictions)
    for path in filter(None, (bundle, predictions)):
        check_writable(path)
    with showing_progress() as progress, on_cluster(cluster):
        training = run_recipe(recipe_file, progress)
        progress("Writing the bundle")
        sha256 = write_bundle(training.bundle, bundle)
        progress("Writing the report")
        write_report(training.bundle, sha256, report)
    written = [f"Bundle: {bundle} (SHA-256 {sha256})", f"Report: {report}"]
    if predictions:
        with replacing(predictions) as file:
            file.write(csv_bytes(summary.predictions(training)))
        written.append(f"Test predictions: {predictions}")
    typer.echo("\n".join([summary.summarise(training), "", *written]))
