import json
from pathlib import Path
from typing import Annotated

import typer

from tierline.errors import TierlineError
from tierline.files.output import replacing
from tierline.runtime.progress_display import showing_progress
from tierline_cli import client
from tierline_cli.options.common import Cursor, Holder, Limit, ModelName, Output, Reason, Since, Until, Version, given

app = typer.Typer(name="audit", help="Verify, checkpoint and export the audit chain.", no_args_is_help=True)

_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


@app.command()
def verify(
    checkpoints: Annotated[
        list[Path] | None,
        typer.Option("--checkpoint", metavar="FILE", help="Also check against a saved checkpoint. May be repeated."),
    ] = None,
) -> None:
    """Check the whole record in TIERLINE_DATABASE_URL. Exit status 1 names the first bad row."""
    from tierline_app.access.permissions import database_operator
    from tierline_app.audit.verify import note_failure, verify
    from tierline_app.database.connection import Database
    from tierline_app.ledger.proofs import read_checkpoint
    from tierline_app.runtime.settings import read_settings

    saved = [read_checkpoint(path) for path in checkpoints or ()]
    with Database(read_settings().database_url, create=False) as database, showing_progress() as progress:
        result = verify(database, saved, progress)
        if not result.intact:
            note_failure(database, database_operator(), result)
    if not result.intact:
        raise TierlineError(f"{result.problem} Keep this database as evidence, and compare it with a backup.")
    typer.echo(f"The record is intact. Rows: {result.rows:,}. Erased: {result.erased:,}. Checkpoints: {len(saved)}.")
    typer.echo(f"Head: {result.head}")


@app.command()
def checkpoint(output: Output, reason: Reason) -> None:
    """Save the chain's head, to keep where the database's administrators cannot reach. Role: auditor or admin."""
    if output.exists():
        raise TierlineError(f"{output} exists, and an older checkpoint is worth keeping. Choose a new name.")
    with replacing(output) as file:
        taken = client.call("POST", "/audit/checkpoints", json={"reason": reason})
        file.write(json.dumps(taken).encode() + b"\n")
    typer.echo(f"Saved a checkpoint at row {taken['seq']:,} to {output}.")


@app.command()
def export(
    output: Output,
    reason: Reason,
    kinds: Annotated[
        list[str] | None, typer.Option("--kind", metavar="KIND", help="Such as decision or override. May be repeated.")
    ] = None,
    model: ModelName = None,
    version: Version = None,
    holder: Holder = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Write the record to a .csv or .jsonl file. It holds personal data. Role: auditor or admin."""
    export_format = _FORMATS.get(output.suffix.lower())
    if export_format is None:
        raise typer.BadParameter("its name must end in .csv or .jsonl", param_hint="--output")
    filters = given(kinds=kinds, model=model, version=version, holder=holder, since=since, until=until)
    body = {"reason": reason, "format": export_format, **filters}
    with (
        showing_progress() as progress,
        client.saving_personal_data(output) as file,
        client.streaming("POST", "/audit/export", json=body) as response,
    ):
        for chunk in response.iter_bytes():
            file.write(chunk)
            progress("Exporting, in megabytes", file.tell() // 10**6)
    typer.echo(f"Wrote {output}.")


@app.command()
def acts(
    kind: Annotated[str | None, typer.Option(metavar="KIND", help="Such as version_promoted or erasure.")] = None,
    model: ModelName = None,
    version: Version = None,
    holder: Holder = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> None:
    """List who did what and why, newest first. Role: auditor or admin."""
    filters = given(kind=kind, model=model, version=version, holder=holder, since=since, until=until)
    client.show(client.call("GET", "/audit/acts", params={**filters, "limit": limit, "cursor": cursor}))
