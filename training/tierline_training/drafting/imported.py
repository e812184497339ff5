"""Fit a draft to a model that exists already: it scores what the model reads, whatever training would have done."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tierline.inputs.schema import Kind
from tierline.tables.reader import Table
from tierline_training.datasets.labels import abridged
from tierline_training.drafting.columns import ColumnDraft, retyped
from tierline_training.drafting.exclusions import LENDER_REASON
from tierline_training.recipes.columns import LEAK_REASON
from tierline_training.recipes.document import BadRecipe

_READ = "The imported model reads it."
_OBJECTIONS = ("stand in for", "is protected", "report fairness by", "identifies a person", "later applicants")


@dataclass(frozen=True)
class ImportDraft:
    tables: Mapping[str, Mapping[str, Any]]
    """The recipe's [import], and any [scale]."""
    inputs: Callable[[Table], Mapping[str, Kind]]
    """Finds the model's inputs among a book's columns."""


def keep_inputs(columns: Sequence[ColumnDraft], inputs: Mapping[str, Kind], table: Table) -> None:
    """Run this last, so that the reason for which an input would have been excluded is kept for the approver."""
    if absent := sorted(set(inputs) - {column.name for column in columns}):
        raise BadRecipe(f"The model reads {abridged(absent)}, which is the target. Check --target.")
    for column in columns:
        if column.name not in inputs:
            if column.role == "feature":
                column.set_role("excluded", "The imported model does not read it.").problem = None
            continue
        objection = column.why if column.role == "excluded" and _is_objection(column.why) else None
        if column.kind != inputs[column.name] or not len(column.cells):
            retyped(column, table, inputs[column.name])
        if column.role == "protected":
            column.settings["scored_because"] = _READ
        elif column.role != "feature":
            column.set_role("feature", _READ).settings["let_in_because"] = objection and f"{_READ} {objection}"


def _is_objection(why: str) -> bool:
    """Tell a column that must not be scored from one that is merely of no use."""
    return why.startswith((LEAK_REASON, LENDER_REASON)) or any(words in why for words in _OBJECTIONS)


def objection_in(let_in_because: str) -> str:
    return let_in_because.removeprefix(_READ).strip()
