"""Read a whole book through a schema that is fixed already: an imported model's, or a finished bundle's.

Nothing is fitted on these rows, so they are not split.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tierline.bundle.evidence import REFUSED
from tierline.errors import BadTable
from tierline.inputs.frames import FractionCheck, dead_end_rows, read_column
from tierline.inputs.readers import DEAD_END
from tierline.inputs.schema import Schema
from tierline.runtime.arrays import Floats
from tierline.runtime.progress import Progress, silent
from tierline_training.datasets.books import Pool
from tierline_training.datasets.cells import Mask, series_named
from tierline_training.datasets.outcomes import Outcomes

_MOST_REFUSED = 0.5


@dataclass(frozen=True)
class FrozenRows:
    """Every row of a pool, as the service would read it."""

    schema: Schema
    cells: dict[str, Floats]
    refused: Mapping[str, Mask] = field(default_factory=dict)
    """By the reason."""

    @classmethod
    def read(cls, schema: Schema, pool: Pool, progress: Progress = silent, whose: str = "the model") -> "FrozenRows":
        cells, refused = {}, {}
        for done, each in enumerate(schema.fields):
            progress("Reading the columns", done, len(schema.fields))
            columns = [
                read_column(series_named(it.table.frame, each.name), each, it.table.notation) for it in pool.books
            ]
            cells[each.name] = np.concatenate([column.cells for column in columns])
            problems = {
                start + row: why
                for start, it in zip(pool.starts, columns, strict=False)
                for row, why in it.problems.items()
            }
            if problems:
                reason = f"{whose} {REFUSED}: {each.name} {problems[min(problems)]}"
                refused[reason] = np.isin(np.arange(len(pool)), list(problems))
        for name, rows in dead_end_rows(schema.fields, cells):
            reason = f"{whose} {REFUSED}: {name} {DEAD_END}"
            refused[reason] = refused.get(reason, False) | rows
        for book in pool.books:
            fractions = FractionCheck(schema.scored)
            fractions.look(book.table.frame, book.table.notation)
            fractions.finish()
        return cls(schema, cells, refused)

    def matrix(self) -> Floats:
        """Return the scored fields' cells."""
        return np.column_stack([self.cells[each.name] for each in self.schema.scored])

    def leave_out_refused(self, outcomes: Outcomes) -> None:
        before = outcomes.usable
        for reason, rows in self.refused.items():
            outcomes.leave_out(rows, reason)
        if outcomes.usable.sum() < (1 - _MOST_REFUSED) * before.sum():
            reason = max(self.refused, key=lambda it: (self.refused[it] & before).sum())
            raise BadTable(
                f"Only {outcomes.usable.sum():,} of the {before.sum():,} loans can be scored. Most often, {reason}. "
                "Check that the book holds the values that the model is given."
            )
