from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tierline.errors import TierlineError
from tierline.files.output import check_output, replacing
from tierline.runtime.progress_display import showing_progress
from tierline_cli import client
from tierline_cli.options.common import FirstDay, LastDay, ModelName, Output, Reason, Version, Window, given
from tierline_cli.options.reading import with_reading_options

if TYPE_CHECKING:
    from tierline.tables.options import Reading

app = typer.Typer(name="outcomes", help="What became of the loans.", no_args_is_help=True)

_EFFECTS = ("added", "updated", "corrected", "unchanged")
_LINES_SHOWN = 5


def _column(what: str) -> Any:
    return typer.Option(metavar="COLUMN", help=what)


def _word(meaning: str) -> Any:
    return typer.Option(metavar="WORD", help=f"Your status for {meaning}. May be repeated.")


@app.command()
@with_reading_options
def load(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet or JSON Lines.")],
    reason: Reason,
    id: Annotated[str | None, _column("By default, application_id or id.")] = None,
    status: Annotated[str | None, _column("By default, status, outcome or loan_status.")] = None,
    booked: Annotated[str | None, _column("By default booked_on, or else the day of the decision.")] = None,
    defaulted: Annotated[str | None, _column("When a bad loan defaulted. By default, defaulted_on.")] = None,
    closed: Annotated[str | None, _column("When a loan was repaid or ended. By default, closed_on.")] = None,
    good: Annotated[list[str] | None, _word("a loan that was repaid")] = None,
    bad: Annotated[list[str] | None, _word("a default")] = None,
    open: Annotated[list[str] | None, _word("a loan that is still running")] = None,
    not_booked: Annotated[list[str] | None, _word("an application that never became a loan")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="When these statuses held. Usually today.")] = None,
    model: ModelName = None,
    matured: Annotated[bool, typer.Option("--matured", help="The loans have run their course.")] = False,
    declined_were_booked: Annotated[
        bool, typer.Option("--declined-were-booked", help="For a back-test on loans that were really made.")
    ] = False,
    unmatched: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="List every row left out here.")] = None,
    *,
    reading: "Reading",
) -> None:
    """Load outcomes by application id. To correct one, load it again. Role: modeller or admin."""
    from tierline.tables.outcomes import read_outcomes

    if unmatched:
        check_output(unmatched, [file])
    words: Any = given(good=good, bad=bad, open=open, not_booked=not_booked)
    named = given(application_id=id, status=status, booked_on=booked, defaulted_on=defaulted, closed_on=closed)
    totals = Counter[str]()
    with showing_progress() as progress:
        outcomes = read_outcomes(file, reading, named, words, progress)
        common = given(reason=reason, words=words, as_of=as_of, model=model, file_sha256=outcomes.sha256)
        common |= {"matured": matured, "declined_were_booked": declined_were_booked}
        left_out, sent = outcomes.left_out, 0
        for part in outcomes.parts():
            progress("Loading outcomes", sent, outcomes.rows.height)
            try:
                report = client.call("POST", "/outcomes", json=common | {"outcomes": part.drop("line").to_dicts()})
            except TierlineError as problem:
                so_far = f" {sent:,} rows went in before that, and loading the file again is safe." if sent else ""
                raise TierlineError(f"{problem}{so_far}") from None
            sent += part.height
            totals.update({effect: report[effect] for effect in _EFFECTS})
            left_out += [(part["line"][it["row"]], it["application_id"], it["text"]) for it in report["unmatched"]]
    for note in outcomes.notes:
        typer.echo(note, err=True)
    typer.echo(f"Outcomes: {', '.join(f'{totals[it]:,} {it}' for it in _EFFECTS)}, {len(left_out):,} unmatched.")
    _report_unmatched(sorted(left_out), unmatched)
    if not totals.total():
        raise TierlineError("No row was loaded.")


@app.command()
def show(decision_id: Annotated[str, typer.Argument(metavar="DECISION_ID")]) -> None:
    """Show all that has been loaded about one decision's loan. Role: any staff."""
    client.show(client.call("GET", f"/decisions/{client.segment(decision_id)}/outcomes"))


@app.command()
def export(
    name: Annotated[str, typer.Argument(metavar="MODEL")],
    output: Output,
    reason: Reason,
    version: Version = None,
    since: FirstDay = None,
    until: LastDay = None,
    window: Window = None,
    open_loans: Annotated[
        bool | None,
        typer.Option(
            "--open-loans/--mature", help="Every loan with its dates, as is usual for a hazard model, or not."
        ),
    ] = None,
) -> None:
    """Write the loans as a book for `tierline init`. Role: modeller or auditor."""
    body = given(reason=reason, version=version, since=since, until=until, window=window)
    body |= {} if open_loans is None else {"open_loans": open_loans}
    with showing_progress() as progress:
        progress("Exporting the book")
        client.download(f"{client.model_path(name)}/book", output, "POST", personal=True, json=body)
    typer.echo(
        f"Wrote {output}. Its target is the last column. To retrain, pool it with the earlier book (init --pool)."
    )


def _report_unmatched(rows: list[tuple[int, str | None, str]], destination: Path | None) -> None:
    import polars as pl

    from tierline.tables.writer import csv_bytes

    schema = {"line": pl.Int64, "application_id": pl.String, "problem": pl.String}
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    for problem, lines in frame.group_by("problem", maintain_order=True).agg("line").iter_rows():
        more = f" and {len(lines) - _LINES_SHOWN:,} more" if len(lines) > _LINES_SHOWN else ""
        typer.echo(
            f"Line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:_LINES_SHOWN]))}{more}: {problem}", err=True
        )
    if destination:
        with replacing(destination) as file:
            file.write(csv_bytes(frame))
    elif len(rows) > _LINES_SHOWN:
        typer.echo("To list them all, add --unmatched FILE.csv.", err=True)
