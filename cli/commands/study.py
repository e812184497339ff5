"""`tierline study`: repeat the papers that Tierline grew from."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    name="study",
    help="Repeat a published study. Run the same command again to resume one that was interrupted.",
    no_args_is_help=True,
)

Data = Annotated[Path, typer.Option(metavar="DIR", help="The folder that holds the public data files.")]
Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for report.html and the CSV tables.")
]
Quick = Annotated[bool, typer.Option("--quick", help="Run a small form of the study, in under two minutes.")]
