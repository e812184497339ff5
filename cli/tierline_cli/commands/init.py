"""`tierline init`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from tierline.runtime.progress_display import showing_progress
from tierline_cli.options import target as outcome
from tierline_cli.options.reading import with_reading_options

if TYPE_CHECKING:
    from tierline.tables.options import Reading

app = typer.Typer()


@app.command()
@with_reading_options
def init(
    book: Annotated[Path, typer.Argument(metavar="BOOK", help="Past loans: CSV, TSV, Excel, Parquet or JSON Lines.")],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column of outcomes or tiers.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="RECIPE", help="The TOML file to write.")],
    bad: outcome.Bad = None,
    good: outcome.Good = None,
    unknown: outcome.Unknown = None,
    still_open: outcome.StillOpen = None,
    tiers: outcome.Tiers = None,
    name: Annotated[str | None, typer.Option(help="The model's name. By default, the book's.")] = None,
    date: outcome.Origination = None,
    closed: outcome.Closed = None,
    as_of: outcome.AsOf = None,
    term: Annotated[str | None, typer.Option(metavar="COLUMN", help="The loan's term, if not evident.")] = None,
    horizon: Annotated[
        int | None, typer.Option(min=1, max=600, metavar="MONTHS", help="What the PD covers, if not the loan's life.")
    ] = None,
    pool: Annotated[
        list[Path] | None, typer.Option(metavar="BOOK", help="A further book to learn from. May be repeated.")
    ] = None,
    date_format: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="How numbers stand for dates, such as sas, excel or yymmdd.")
    ] = None,
    set_aside_ragged: Annotated[
        bool, typer.Option("--set-aside-ragged", help="Count and leave out rows with too many or too few cells.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace a recipe even if it has been edited.")] = False,
    *,
    reading: "Reading",
) -> None:
    """Draft a recipe from a book, with a reason for each choice."""
    if bool(bad) == bool(tiers) or (tiers and (good or still_open or closed or horizon)):
        raise typer.BadParameter("give either --bad, for an outcome, or --tiers")
    target_values = outcome.target_values(bad, good, unknown, still_open, tiers)

    from tierline.inputs.date_formats import DateFormat
    from tierline_training.drafting.draft import InitOptions, write_recipe
    from tierline_training.drafting.timing import TimingOptions

    formats = {known: known for known in get_args(DateFormat)}
    if date_format and date_format.lower() not in formats:
        raise typer.BadParameter(f"give one of {', '.join(formats)}", param_hint="--date-format")
    timing = TimingOptions(tuple(closed or ()), as_of.date() if as_of else None, term, horizon)
    stated = formats[date_format.lower()] if date_format else None
    options = InitOptions(
        book, target, target_values, name, date, reading, stated, set_aside_ragged, timing, tuple(pool or ())
    )
    with showing_progress() as progress:
        draft = write_recipe(options, output, force=force, progress=progress)
    typer.echo("\n".join(draft.summary))
    for warning in draft.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    typer.echo(f"Wrote {output}. Read it, then run: tierline train {shlex.quote(str(output))}")
