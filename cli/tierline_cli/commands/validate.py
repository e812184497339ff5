"""`tierline validate`: a frozen bundle's validation report on another book."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tierline.runtime.progress_display import showing_progress
from tierline_cli.options import target as outcome
from tierline_cli.options.common import check_distinct, check_writable
from tierline_cli.options.reading import with_reading_options

if TYPE_CHECKING:
    from tierline.tables.options import Reading

app = typer.Typer()


@app.command()
@with_reading_options
def validate(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="A trained or imported model. It is not changed.")],
    book: Annotated[Path, typer.Argument(metavar="BOOK", help="Any loans with the model's columns and an outcome.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html", dir_okay=False, help="The report.")],
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="Measure at this policy, not the draft.")] = None,
    against: Annotated[Path | None, typer.Option(metavar="BUNDLE", help="Compare with this, on the same rows.")] = None,
    target: outcome.OtherTarget = None,
    bad: outcome.Bad = None,
    good: outcome.Good = None,
    unknown: outcome.Unknown = None,
    still_open: outcome.StillOpen = None,
    tiers: outcome.Tiers = None,
    date: outcome.Origination = None,
    closed: outcome.Closed = None,
    as_of: outcome.AsOf = None,
    renames: outcome.Renames = None,
    *,
    reading: "Reading",
) -> None:
    """Write a bundle's validation report on another book: your own sample, a later year or another lender's loans."""
    for each in (bundle, against):
        check_distinct({"bundle": each, "book": book, "policy": policy}, report=output)
    check_writable(output)

    import hashlib

    import tierline
    from tierline.report.validation import write_report
    from tierline_training.drafting.timing import TimingOptions
    from tierline_training.train.summary import summarise
    from tierline_training.validation import validate as validation
    from tierline_training.validation.book import OtherBook

    model, rival = tierline.load(bundle, policy), tierline.load(against).bundle if against else None
    values = outcome.target_values(bad, good, unknown, still_open, tiers)
    timing = TimingOptions(tuple(closed or ()), as_of.date() if as_of else None)
    other = OtherBook(book, None, target, values, date, timing, outcome.renamed(renames), reading)
    with showing_progress() as progress:
        measured = validation.validate(model.bundle, other, rival, progress)
        progress("Writing the report")
        write_report(measured.bundle, hashlib.sha256(bundle.read_bytes()).hexdigest(), output, model.policy)
    typer.echo(f"{summarise(measured, model.policy)}\n\nReport: {output}")
