"""`tierline study`: repeat the papers that Tierline grew from."""

from pathlib import Path
from typing import Annotated

import typer

from tierline.runtime.progress_display import showing_progress
from tierline_cli.options.common import Cluster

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


@app.command()
def wrapper(
    data: Data,
    output: Output,
    quick: Quick = False,
    paper_tables: Annotated[
        bool,
        typer.Option("--paper-tables", help="Try the transforms only for the paper's six learners."),
    ] = False,
    no_budgets: Annotated[
        bool,
        typer.Option("--no-budgets", help="Give the slowest searches the paper's full size. This takes many hours."),
    ] = False,
    cluster: Cluster = None,
) -> None:
    """Ten learners and seven transforms, with and without a grid search and wrapper selection."""
    if quick and no_budgets:
        raise typer.BadParameter("--quick is itself a budget. Give either --quick or --no-budgets.")
    from tierline.runtime.parallel import on_cluster
    from tierline_training.studies.wrapper.design import Scope
    from tierline_training.studies.wrapper.run import run_wrapper_study

    with on_cluster(cluster), showing_progress() as progress:
        report = run_wrapper_study(data, output, Scope(quick, paper_tables, not no_budgets), progress)
    typer.echo(f"Wrote {report}, with its CSV tables beside it.")


@app.command()
def tiers(data: Data, output: Output, quick: Quick = False, cluster: Cluster = None) -> None:
    """Three risk tiers on three books, with leakage controlled and then let in."""
    from tierline.runtime.parallel import on_cluster
    from tierline_training.studies.tiers.run import run_tiers_study

    with on_cluster(cluster), showing_progress() as progress:
        report = run_tiers_study(data, output, quick, progress)
    typer.echo(f"Wrote {report}, with its CSV tables beside it.")
