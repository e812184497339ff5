"""`tierline score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tierline.files.output import check_output
from tierline.runtime.progress_display import showing_progress
from tierline_cli.options.common import Cluster
from tierline_cli.options.reading import with_reading_options

if TYPE_CHECKING:
    from tierline.tables.options import Reading

app = typer.Typer()


@app.command()
@with_reading_options
def score(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="What `tierline train` wrote.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Applicants: CSV, TSV, Excel, Parquet or JSON Lines.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.csv", help="The CSV file to write.")],
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of the bundle's draft policy.")] = None,
    cluster: Cluster = None,
    *,
    reading: "Reading",
) -> None:
    """Score a file of applicants, a row for each. It works offline and writes no audit rows."""
    import tierline
    from tierline.runtime.parallel import on_cluster
    from tierline.scoring.files import score_file

    check_output(output, [bundle, file, *filter(None, [policy])])
    model = tierline.load(bundle, policy)
    with on_cluster(cluster), showing_progress() as progress:
        result = score_file(model, file, output, reading, progress)
    for note in result.notes:
        typer.echo(note, err=True)
    actions = ", ".join(f"{count:,} {action}" for action, count in result.actions.items())
    typer.echo(f"Wrote {result.rows:,} rows to {output}" + (f": {actions}." if actions else "."))
    if result.refused:
        typer.echo(
            f"Warning: {result.refused:,} of {result.rows:,} rows were not scored; the error column says why. "
            f"The first is {result.first_error}.",
            err=True,
        )
