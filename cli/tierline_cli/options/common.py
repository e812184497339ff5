"""Arguments and options that several commands take. The service checks the values that are sent to it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from tierline.errors import TierlineError

Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It stays on the audit chain, so name no applicant.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", dir_okay=False, help="The file to write.")]
ModelName = Annotated[str | None, typer.Option(metavar="NAME", help="Only this model.")]
Version = Annotated[int | None, typer.Option(metavar="N", help="Only this version.")]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="From this date or time (UTC), such as 2026-01-01.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="Up to this date or time, which is left out.")]
Holder = Annotated[str | None, typer.Option(metavar="NAME", help="Only what this key holder did.")]
Limit = Annotated[int, typer.Option(metavar="N", help="Rows on a page, at most 500.")]
Cursor = Annotated[str | None, typer.Option(metavar="NEXT", help="The previous page's `next`.")]


def given(**members: Any) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}


FirstDay = Annotated[
    str | None, typer.Option(metavar="DATE", help="Decisions from this day (UTC), such as 2026-01-01.")
]
LastDay = Annotated[str | None, typer.Option(metavar="DATE", help="Decisions up to this day, which is left out.")]
Window = Annotated[
    int | None, typer.Option(metavar="MONTHS", help="Judge each loan on its first months, not on its whole life.")
]


Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]
Number = Annotated[int, typer.Argument(min=1, metavar="VERSION")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the API's whole answer.")]


Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Do the work on this Dask scheduler's workers, which receive the data. The results are the same.",
    ),
]


def check_distinct(inputs: Mapping[str, Path | None], **outputs: Path | None) -> None:
    """Keep a command from writing over what it reads."""
    taken = {path.resolve(): what for what, path in inputs.items() if path}
    for what, path in outputs.items():
        if path and (other := taken.setdefault(path.resolve(), what)) != what:
            raise typer.BadParameter(f"the {what} would overwrite the {other}, {path}. Choose another name.")


def check_writable(path: Path) -> None:
    """Find a mistyped path before the training, and not after it."""
    folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise TierlineError(f"Cannot write {path}: {folder} is not a folder that you may write to. Choose another.")
