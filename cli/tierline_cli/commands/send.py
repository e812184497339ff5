from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tierline.decision import ACTIONS
from tierline.files.output import check_output, replacing
from tierline.runtime.progress_display import showing_progress
from tierline_cli.options.reading import with_reading_options

if TYPE_CHECKING:
    from tierline.tables.options import Reading

app = typer.Typer()


@app.command()
@with_reading_options
def send(
    name: Annotated[str, typer.Argument(metavar="MODEL")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet or JSON Lines.")],
    id: Annotated[str, typer.Option(metavar="COLUMN", help="The column of application ids.")] = "application_id",
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="OUT.csv", help="For the answers.")] = None,
    run: Annotated[str, typer.Option(metavar="NAME", help="A new name has the same file decided afresh.")] = "",
    *,
    reading: "Reading",
) -> None:
    """Have the live version decide a file of applications, on record. It is safe to repeat. Role: scorer."""
    from tierline_cli.uploads.applications import ApplicationUpload, answers_csv

    if output:
        check_output(output, [file])
    actions, repeated = Counter[str](), 0
    with showing_progress() as progress, replacing(output) if output else nullcontext() as out:
        applications = ApplicationUpload(name, file, id, reading, progress)
        for answers, stored in applications.send(run, progress):
            if out:
                out.write(answers_csv(answers, header=not actions))
            actions.update(answer["action"] for answer in answers)
            repeated += len(answers) * stored
    for note in applications.notes:
        typer.echo(note, err=True)
    mix = ", ".join(f"{actions[action]:,} {action}" for action in ACTIONS if actions[action])
    typer.echo(f"Decided {actions.total():,} applications: {mix}.")
    if repeated:
        typer.echo(f"{repeated:,} had been sent before and kept their answers. To decide afresh, add --run NAME.")
