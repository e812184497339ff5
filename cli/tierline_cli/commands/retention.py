from typing import Annotated

import typer

from tierline.runtime.progress_display import showing_progress
from tierline_cli import client
from tierline_cli.options.common import Reason, given

app = typer.Typer(name="retention", help="Legal holds, erasure and purging.", no_args_is_help=True)

ApplicationId = Annotated[str | None, typer.Argument(metavar="[APPLICATION_ID]")]


@app.command()
def show() -> None:
    """Show the retention period, the holds in force and what a purge would erase. Role: auditor or admin."""
    client.show(client.call("GET", "/retention"))


@app.command()
def hold(
    reason: Reason,
    application_id: ApplicationId = None,
    whole_record: Annotated[bool, typer.Option("--whole-record", help="Hold every application.")] = False,
) -> None:
    """Stop an application from being erased or purged. Role: auditor or admin."""
    if whole_record == (application_id is not None):
        raise typer.BadParameter("give either an APPLICATION_ID or --whole-record")
    body = given(reason=reason, application_id=application_id, whole_record=whole_record)
    client.show(client.call("POST", "/holds", json=body))


@app.command()
def release(hold_id: Annotated[str, typer.Argument(metavar="HOLD_ID")], reason: Reason) -> None:
    """End a legal hold. Role: admin."""
    released = client.call("POST", f"/holds/{client.segment(hold_id)}/release", json={"reason": reason})
    typer.echo(f"Released hold {released['hold_id']}.")


@app.command()
def erase(
    reason: Reason,
    application_id: ApplicationId = None,
    decision: Annotated[
        str | None, typer.Option(metavar="ID", help="Erase one decision, such as one with no application id.")
    ] = None,
    despite_retention: Annotated[
        bool, typer.Option("--despite-retention", help="Erase a record that is still within the retention period.")
    ] = False,
) -> None:
    """Erase an application's personal data. This cannot be undone. Role: admin."""
    if (decision is None) == (application_id is None):
        raise typer.BadParameter("give either an APPLICATION_ID or --decision")
    body = given(
        reason=reason, application_id=application_id, decision_id=decision, despite_retention=despite_retention
    )
    typer.echo(f"Decisions erased: {client.call('POST', '/erasures', json=body)['decisions']:,}.")


@app.command()
def purge(reason: Reason) -> None:
    """Erase all personal data that is past the retention period and not on hold. Role: admin."""
    erased, finished = 0, False
    with showing_progress() as progress:
        while not finished:
            progress("Purging", erased)
            result = client.call("POST", "/retention/purge", json={"reason": reason})
            erased, finished = erased + result["decisions"], result["finished"]
    typer.echo(f"Decisions erased: {erased:,}.")
