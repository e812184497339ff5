"""`tierline alternatives`: retrain a recipe without its proxies for protected fields."""

from pathlib import Path
from typing import Annotated

import typer

from tierline.runtime.progress_display import showing_progress

app = typer.Typer()


@app.command()
def alternatives(
    recipe: Annotated[Path, typer.Argument(help="A recipe with at least one protected column.")],
    learner: Annotated[str | None, typer.Option(metavar="NAME", help="As for `tierline train`.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="A new or empty folder. [default: models/NAME-alternatives]"
        ),
    ] = None,
) -> None:
    """Search for less discriminatory recipes. Writes each one, and a bundle whose report compares them."""
    from tierline.bundle.archive import write_bundle
    from tierline.errors import TierlineError
    from tierline.report.sections.fairness import alternatives_grid
    from tierline.report.validation import write_report
    from tierline_training.recipes.document import read_recipe
    from tierline_training.train.alternatives import train_with_alternatives, write_recipes

    recipe_file = read_recipe(recipe)
    if learner:
        recipe_file = recipe_file.with_learner(learner)
    name = recipe_file.recipe.name
    folder = output or Path("models") / f"{name}-alternatives"
    # An earlier search's recipes may have been edited since, and would be mistaken for this one's.
    if folder.is_file() or any(folder.glob("*")):
        raise TierlineError(f"{folder} is not an empty folder. Remove it, or choose another with -o.")
    with showing_progress() as progress:
        bundle = train_with_alternatives(recipe_file, progress)
    path, report = folder / f"{name}.tierline", folder / f"{name}.html"
    write_report(bundle, write_bundle(bundle, path), report)
    if found := bundle.evidence.alternatives:
        typer.echo(f"{found.method}\n")
        if found.tried:
            typer.echo(f"{alternatives_grid(bundle, found).as_text()}\n")
        for written in write_recipes(found, recipe_file, folder):
            typer.echo(f"Recipe: {written}")
    typer.echo(f"Bundle of the recipe as it is: {path}\nReport: {report}")
