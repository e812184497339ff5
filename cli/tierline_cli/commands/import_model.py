"""`tierline import`: from a model that was fitted elsewhere to a bundle and its validation report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tierline.runtime.progress_display import showing_progress
from tierline_cli.options import target as outcome
from tierline_cli.options.common import check_distinct, check_writable, given
from tierline_cli.options.reading import with_reading_options

if TYPE_CHECKING:
    from tierline.tables.options import Reading

app = typer.Typer()


@app.command("import")
@with_reading_options
def import_model(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="PMML, a table of points, or an XGBoost, LightGBM or CatBoost file.")
    ],
    book: Annotated[Path, typer.Argument(metavar="BOOK", help="Past loans, with the columns that the model reads.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="BUNDLE", dir_okay=False, help="Where to write.")],
    target: outcome.OtherTarget = None,
    bad: outcome.Bad = None,
    good: outcome.Good = None,
    unknown: outcome.Unknown = None,
    still_open: outcome.StillOpen = None,
    name: Annotated[str | None, typer.Option(help="The model's name. By default, the book's.")] = None,
    date: outcome.Origination = None,
    scores: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The original's own PDs or points, which must be matched.")
    ] = None,
    unseen: Annotated[bool, typer.Option("--unseen", help="State that it was fitted on none of these rows.")] = False,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Move its PDs to the book. MODEL may then be a bundle too.")
    ] = False,
    base_score: Annotated[float | None, typer.Option(metavar="POINTS", help="The score at the base odds.")] = None,
    base_odds: Annotated[float | None, typer.Option(metavar="ODDS", help="Good loans to each bad one.")] = None,
    pdo: Annotated[float | None, typer.Option(metavar="POINTS", help="The points that double the odds.")] = None,
    higher_is: Annotated[
        Literal["safer", "riskier"] | None, typer.Option(help="What more points mean. [default: safer]")
    ] = None,
    bad_class: Annotated[str | None, typer.Option(metavar="LABEL", help="The model's own class for bad.")] = None,
    features: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The book's column for each input, if the model names none.")
    ] = None,
    all_trees: Annotated[
        bool, typer.Option("--all-trees", help="Also use XGBoost's rounds after its best, as Booster.predict does.")
    ] = False,
    save_recipe: Annotated[
        Path | None, typer.Option(metavar="RECIPE", help="Also write the recipe, to correct and give to `train`.")
    ] = None,
    renames: outcome.Renames = None,
    *,
    reading: "Reading",
) -> None:
    """Make a bundle of a model that was fitted elsewhere, or recalibrate a bundle."""
    report = output.with_suffix(".html")
    check_distinct({"model": model, "book": book}, bundle=output, report=report, recipe=save_recipe)
    check_writable(output)

    from tierline.bundle.archive import write_bundle
    from tierline.report.validation import write_report
    from tierline_training.drafting.draft import check_replaceable, save_draft
    from tierline_training.train.summary import summarise
    from tierline_training.validation.book import OtherBook
    from tierline_training.validation.intake import bring_in

    values = outcome.target_values(bad, good, unknown, still_open, None)
    other = OtherBook(book, None, target, values, date, names=outcome.renamed(renames), reading=reading)
    settings = given(scores=scores, higher_is=higher_is, bad_class=bad_class, features=features and features.split(","))
    settings |= {"fitted_on_book": not unseen, "recalibrate": recalibrate, "all_trees": all_trees}
    scale = given(base_score=base_score, base_odds=base_odds, pdo=pdo)
    if save_recipe:
        check_replaceable(save_recipe)
    with showing_progress() as progress:
        measured, draft = bring_in(model, other, name, settings, scale, (save_recipe or output).parent, progress)
        progress("Writing the bundle")
        sha256 = write_bundle(measured.bundle, output)
        write_report(measured.bundle, sha256, report)
    written = [f"Bundle: {output} (SHA-256 {sha256})", f"Report: {report}"]
    if draft and save_recipe:
        save_draft(draft, save_recipe)
        written.append(f"Recipe: {save_recipe}")
    for warning in draft.warnings if draft else ():
        typer.echo(f"Warning: {warning}", err=True)
    typer.echo("\n".join([summarise(measured), "", *written]))
