"""Fit a draft to the further books that it will be pooled with."""

from collections.abc import Sequence
from pathlib import Path

from tierline.inputs.names import find_column
from tierline.inputs.outcomes import SELECTION_COLUMN, ExportColumns
from tierline.runtime.progress import Progress
from tierline.tables.reader import read_table
from tierline_training.drafting.columns import ColumnDraft
from tierline_training.drafting.target import TargetDraft


def exclude_unshared(
    columns: Sequence[ColumnDraft], target: TargetDraft, pool: Sequence[Path], progress: Progress
) -> bool:
    """Exclude the features that a further book lacks. Return whether one is an export with open loans."""
    has_open = False
    for path in pool:
        frame = read_table(path, expected=[target.column, *(it.name for it in columns)], progress=progress).frame
        for column in columns:
            if column.role == "feature" and not find_column(column.name, frame.columns):
                column.set_role("excluded", f"{path.name} lacks it.").problem = None
        if SELECTION_COLUMN in frame and (outcome := ExportColumns.among(frame.columns).outcome) in frame:
            has_open |= "open" in frame[outcome].cast(str)
    return has_open
