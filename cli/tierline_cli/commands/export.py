"""`tierline export`: a scorecard for other systems."""

from pathlib import Path
from typing import Annotated

import typer

from tierline_cli.options.common import check_distinct

app = typer.Typer()


@app.command()
def export(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="A model of the scorecard learner.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .csv for a table of points, or a .pmml.")
    ],
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="For PMML: the policy's reason codes.")] = None,
) -> None:
    """Write a scorecard as a table of points or as PMML."""
    import tierline
    from tierline_training.exporting.files import export_scorecard

    check_distinct({"bundle": bundle, "policy": policy}, export=output)
    export_scorecard(tierline.load(bundle, policy), output)
    typer.echo(f"Wrote {output}.")
