import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from tierline.runtime.progress_display import showing_progress
from tierline_cli.demo import BANNER, KEYS_FILE, database_url

app = typer.Typer()


@app.command()
def demo(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    folder: Annotated[Path, typer.Option(help="Where the demo keeps its state.")] = Path(".tierline-demo"),
) -> None:
    """Serve a champion, a challenger and their console, on the German Credit loans. Never touches your own database."""
    from tierline_app.assembly import server
    from tierline_cli.demo.welcome import welcome

    folder = folder.resolve()
    os.environ["TIERLINE_DATABASE_URL"] = database_url(folder)
    os.environ["TIERLINE_BANNER"] = BANNER
    os.environ.setdefault("TIERLINE_LOG_LEVEL", "warning")
    if not (folder / KEYS_FILE).exists():
        from tierline_cli.demo.building import create_demo

        with showing_progress() as progress:
            create_demo(folder, progress)
    with suppress(KeyboardInterrupt):
        server.serve(host, port, on_listening=lambda url: typer.echo(welcome(folder, url)))
