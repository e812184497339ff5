from contextlib import nullcontext
from typing import Annotated

import typer

from tierline.errors import TierlineError
from tierline.report.text import printable
from tierline.runtime.progress import silent
from tierline.runtime.progress_display import showing_progress
from tierline_cli import client
from tierline_cli.options.common import FirstDay, LastDay, Window, given

app = typer.Typer()


@app.command()
def monitor(
    name: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="By default, every live model.")] = None,
    version: Annotated[int | None, typer.Option(metavar="N", help="By default, the live one.")] = None,
    since: FirstDay = None,
    until: LastDay = None,
    by: Annotated[str | None, typer.Option(metavar="PERIOD", help="day, week, month, quarter or year.")] = None,
    window: Window = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only alerts, for cron.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of the full reports.")] = False,
) -> None:
    """Report on drift, fairness and outcomes. The exit status is 1 if there is an alert. Role: any staff."""
    if version is not None and name is None:
        raise typer.BadParameter("--version needs a MODEL")
    names = [name] if name else [it["name"] for it in client.call("GET", "/models")["models"] if it["live_version"]]
    if not names:
        raise TierlineError("No model is live, so there is nothing to monitor. Name a MODEL and its --version.")
    query = given(version=version, since=since, until=until, by=by, window=window)
    with nullcontext(silent) if quiet else showing_progress() as progress:
        progress("Counting decisions")
        reports = [client.call("GET", f"{client.model_path(it)}/monitoring", params=query) for it in names]
    if as_json:
        client.show(reports)
    elif not quiet:
        from tierline_cli.display.monitoring import print_report

        for report in reports:
            print_report(report)
    alerts = [alert for report in reports for alert in report["alerts"]]
    for alert in alerts:
        typer.echo(printable(f"ALERT {alert['model']} version {alert['version']}: {alert['text']}"), err=as_json)
    if alerts:
        raise typer.Exit(1)
    if not (quiet or as_json):
        typer.echo("No alerts.")
