"""Hold a table of points against the book. No library can say that it was read as its author meant."""

import math
import re
from collections.abc import Iterator

import numpy as np

from tierline.inputs.values import UNITS, period_in_name, text_key
from tierline.prediction.points import Scale
from tierline_training.datasets.cells import unit_of
from tierline_training.datasets.labels import abridged
from tierline_training.importing.formats.points.bins import Bin
from tierline_training.importing.formats.points.layout import PointsRow
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.signals import BadModel

_NEARLY_ALL = 0.98
_PERIODS = {"years", "months", "weeks", "days"}
_MAYBE_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2}[.,]\d{3}(?![\de])")


def check_units(column: str, rows: list[PointsRow], bins: list[Bin], book: BookColumns) -> None:
    """Refuse numbers that seem to be on another scale than the book's."""
    if book.is_text(column) or not np.isfinite(amounts := book.amounts(column)).any():
        return
    written = " ".join(row.cells.get(kind, "") for row in rows for kind in ("bin", "from", "to")).replace("%,%", " ")
    large = np.nanquantile(amounts, 0.9)
    if "%" in written and large <= 1.5:
        raise BadModel(
            f"The table's bins for {column} are percentages, and the book seems to hold fractions. Write them alike."
        )
    own = unit_of(book.table.frame[column], None, book.notation) or period_in_name(column)
    periods = {UNITS.get(word, "") for word in re.findall("[a-z]+", written.casefold().replace(column.casefold(), ""))}
    if own in _PERIODS and (others := sorted(periods & _PERIODS - {own})):
        raise BadModel(f"The table's bins for {column} are in {others[0]}, and the book has {own}. Write them alike.")
    read = {round(number, 6) for it in bins for span in (*it.ranges, it.values) for number in span}
    for text in _MAYBE_THOUSANDS.findall(written):
        if (small := float(text.replace(",", "."))) in read and large > 100 * small:
            raise BadModel(
                f"The table's {text} for {column} reads as {small:g}, and the book's values are far larger. "
                "Write the bins without thousands marks."
            )


def unused_bins(column: str, rows: list[PointsRow], bins: list[Bin], book: BookColumns) -> Iterator[str]:
    """Say what the table names and no loan has, since "all other" would hide a misspelling."""
    if book.is_text(column):
        known, listed = set(map(text_key, book.categories(column))), [it for own in bins for it in own.values]
        unused = [repr(it) for it in listed if text_key(it) not in known]
        if listed and len(unused) == len(listed):
            raise BadModel(
                f"The table's bins for {column} name none of the book's categories, which are "
                f"{abridged(list(map(repr, book.categories(column))))}. List them as the book spells them."
            )
    else:
        amounts = book.amounts(column)
        counts = {
            row.line: sum(((first <= amounts) & (amounts <= last)).sum() for first, last in spans)
            for row, it in zip(rows, bins, strict=True)
            if (spans := [*it.ranges, *zip(it.values, it.values, strict=True)])
        }
        unused = [f"the bin in line {line}" for line, count in counts.items() if not count]
        if not unused and len(counts) > 1 and max(counts.values()) > _NEARLY_ALL * np.isfinite(amounts).sum():
            yield f"For {column}, nearly every loan is in one bin. Check that the table and the book have one unit."
    if unused:
        yield f"For {column}, the table has {abridged(unused)}, which no loan has. Check that the book writes it alike."


def check_scale(best: float, scale: Scale, higher_is: str) -> None:
    """Refuse a table by which the best possible applicant is likelier to default than not."""
    lead = best - scale.base_score if higher_is == "safer" else scale.base_score - best
    if lead / scale.factor + math.log(scale.base_odds) < 0:
        raise BadModel(
            f"On the table's scale, even its best score of {best:g} has a PD over 50%. If points are added to every "
            'score, give them a row called "Base points". Check that the odds are good to bad, and --higher-is.'
        )
