"""Read a file of outcomes into the parts that POST /outcomes takes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from tierline.errors import BadTable
from tierline.inputs.frames import read_column
from tierline.inputs.outcomes import Status, read_statuses
from tierline.inputs.schema import Field
from tierline.runtime.progress import Progress
from tierline.tables.options import Reading
from tierline.tables.reader import Table, read_table
from tierline.tables.source import Origin, Source
from tierline.tables.texts import application_ids, texts

ROWS_PER_LOAD = 2000
USUAL_COLUMNS = {
    "application_id": ("application_id", "id"),
    "status": ("status", "outcome", "loan_status"),
    "booked_on": ("booked_on",),
    "defaulted_on": ("defaulted_on",),
    "closed_on": ("closed_on",),
}
_READ_FOR = {"defaulted_on": ("bad",), "closed_on": ("good", "bad")}
_NEEDED = {"application_id": "--id", "status": "--status"}


@dataclass(frozen=True)
class OutcomeFile:
    rows: pl.DataFrame
    """The members of an outcome, and its `line`."""
    left_out: list[tuple[int, str | None, str]]
    """The line, application id and problem of each row that cannot be sent."""
    sha256: str
    notes: list[str]

    def parts(self) -> Iterator[pl.DataFrame]:
        """Split the rows into requests. An application's rows stay together, so that a disagreement is seen."""
        numbered = self.rows.with_columns(part=pl.col("line").min().over("application_id"))
        numbered = numbered.with_columns(part=(pl.col("part").rank("min") - 1) // ROWS_PER_LOAD)
        yield from numbered.partition_by("part", include_key=False)


def read_outcomes(
    file: Origin,
    options: Reading,
    named: Mapping[str, str],
    words: Mapping[Status, Sequence[str]],
    progress: Progress,
    name: str | None = None,
) -> OutcomeFile:
    """Read a file of outcomes. `named` gives the column of each member whose name is not a usual one."""
    shown = Source(file, name).name
    choices = {member: (named[member],) if member in named else usual for member, usual in USUAL_COLUMNS.items()}
    expected = [name for names in choices.values() for name in names]
    table = read_table(
        file, options, expected=expected, required=named.values(), only_expected=True, name=shown, progress=progress
    )
    found = {member: [name for name in names if name in table.frame] for member, names in choices.items()}
    for member, option in _NEEDED.items():
        if not found[member] or (len(found[member]) > 1 and found[member][0] != member):
            has = ", ".join(name[:60] for name in found[member] or table.findings.columns[:12])
            what = member.replace("_", " ")
            raise BadTable(f"Cannot tell which column of {shown} is the {what} (it has {has}). Name it with {option}.")
    columns = {member: table.frame[names[0]] for member, names in found.items() if names}
    ids, statuses = application_ids(columns.pop("application_id")), texts(columns.pop("status"))
    meanings = read_statuses(statuses.drop_nulls().unique(maintain_order=True), words)
    rows = pl.DataFrame({"line": table.lines, "application_id": ids, "status": statuses})
    problems = dict.fromkeys(statuses.is_null().arg_true(), "It has no status.")
    problems |= dict.fromkeys(ids.is_null().arg_true(), "It has no usable application id.")
    for member, series in columns.items():
        dated = [word for word, status in meanings.items() if status in _READ_FOR.get(member, (status,))]
        cells = rows.select(pl.when(pl.col("status").is_in(dated)).then(series)).to_series()
        rows = rows.with_columns(_dates(table, cells.alias(series.name), problems).alias(member))
    left_out = [(table.lines[row], ids[row], problem) for row, problem in problems.items()]
    sendable = rows.filter(~pl.int_range(pl.len()).is_in(list(problems)))
    return OutcomeFile(sendable, left_out, table.fingerprint, table.notes)


def _dates(table: Table, series: pl.Series, problems: dict[int, str]) -> pl.Series:
    column = read_column(series, Field(name=series.name, kind="date"), table.notation)
    problems |= {row: f"{series.name} {problem}." for row, problem in column.problems.items()}
    return pl.Series(column.cells, nan_to_null=True).cast(pl.Int32).cast(pl.Date).cast(pl.String)
