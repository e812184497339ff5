from pathlib import Path
from typing import Annotated

import typer

from tierline.errors import TierlineError
from tierline.runtime.progress_display import showing_progress
from tierline_app.access.permissions import database_operator
from tierline_cli.options.common import Output, Reason

app = typer.Typer(
    name="backup", help="Back up, restore or move the database in TIERLINE_DATABASE_URL.", no_args_is_help=True
)


@app.command()
def create(output: Output) -> None:
    """Write the whole database to one file, and verify it. The service can keep running. It holds personal data."""
    from tierline_app.audit.backup import write_backup
    from tierline_app.database.connection import Database
    from tierline_app.runtime.settings import read_settings

    with Database(read_settings().database_url, create=False) as database, showing_progress() as progress:
        result = write_backup(database, output, progress)
    if not result.intact:
        raise TierlineError(f"Wrote {output}, but its record is damaged. {result.problem} Keep your earlier backups.")
    typer.echo(f"Wrote {output}. Its record is intact. Rows: {result.rows:,}.")
    typer.echo(f"Head: {result.head}")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `tierline backup create` wrote.")],
    reason: Reason,
    despite_damage: Annotated[
        bool, typer.Option("--despite-damage", help="Restore a record that does not verify.")
    ] = False,
) -> None:
    """Fill a new or empty database, of either kind, from a backup of either kind."""
    from tierline_app.audit.backup import restore_backup
    from tierline_app.database.connection import Database
    from tierline_app.runtime.settings import read_settings

    with Database(read_settings().database_url) as database, showing_progress() as progress:
        found = restore_backup(
            file, database, database_operator(), reason, despite_damage=despite_damage, progress=progress
        )
    if not found.intact:
        return typer.echo(f"Restored {file} to {database.name}, with its damage. {found.problem}")
    typer.echo(f"Restored {file} to {database.name}. Its record is intact. Rows: {found.rows:,}.")
    typer.echo(f"Head: {found.head}")
    return typer.echo("Repeat any erasure, revocation or change of version that came after the backup.", err=True)
