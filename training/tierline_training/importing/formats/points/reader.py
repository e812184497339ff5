"""Translate a table of points. A value that falls in no bin gets no score, and is refused."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from tierline.errors import BadValue
from tierline.inputs.values import LARGEST_NUMBER, DoubtfulValue, Notation, split_number, text_key
from tierline.prediction.points import Scale
from tierline_training.importing.formats.points.bins import (
    Bin,
    UnnamedCodes,
    bounded,
    read_category_bin,
    read_number_bin,
)
from tierline_training.importing.formats.points.checks import check_scale, check_units, unused_bins
from tierline_training.importing.formats.points.layout import Layout, PointsRow, read_layout
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.scores import Score, Translation
from tierline_training.importing.translation.signals import INVALID, BadModel, Signal, above, below, to_number, where

_EXAMPLES = 'Write a bin like "under 25", "25 to under 35", "[35, 50)", "50 or more", "missing" or "all other"'


def read_points_table(content: bytes, name: str, book: BookColumns, higher_is: str) -> Translation:
    layout = read_layout(content, name, book.notation)
    by_field = defaultdict(list)
    for row in layout.rows:
        if not (row.field and row.cells["points"]):
            raise BadModel(f"Line {row.line} of the table has a bin with no characteristic or no points. Fill it in.")
        # optbinning lists this bin even where nothing is special.
        if (row.cells.get("bin"), row.cells.get("count")) != ("Special", "0"):
            by_field[row.field].append(row)
    by_column = defaultdict[str, list[PointsRow]](list)
    for column, rows in zip(book.require(by_field), by_field.values(), strict=True):
        by_column[column] += rows
    terms, reason_codes, notes, bests = [], [], list[str](), []
    for column, rows in by_column.items():
        bins = _read_bins(column, rows, layout, book)
        chosen = _choose_row(column, rows, bins, layout, book)
        check_units(column, rows, bins, book)
        notes += unused_bins(column, rows, bins, book)
        points = [_number(row.line, row.cells["points"], layout.notation) for row in rows]
        terms.append((1.0, chosen.map(points.__getitem__)))
        # A code is often written once, beside the characteristic's name.
        first = next((row.cells["code"] for row in rows if row.cells.get("code")), column)
        codes = [row.cells.get("code") or first for row in rows]
        best = max(points) if higher_is == "safer" else min(points)
        bests.append(best)
        for code in dict.fromkeys(codes):
            lost = [abs(best - own) * (other == code) for own, other in zip(points, codes, strict=True)]
            reason_codes.append((code, chosen.map(lost.__getitem__)))
    base, scale = _scale(layout)
    if scale:
        check_scale(base + sum(bests), scale, higher_is)
    has_codes = any(row.cells.get("code") for row in layout.rows)
    return Translation(
        "table of points",
        Score(base, tuple(terms)),
        None,
        scale,
        reason_codes=reason_codes * has_codes,
        match_case=False,
        notes=notes,
    )


@contextmanager
def _naming(line: int, written: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except BadValue as problem:
        cause = str(problem).removesuffix(", or null if it is not known")
        if isinstance(problem, DoubtfulValue):
            cause, remedy = cause.partition(":")[0], "Write it without, or state the decimal mark (--decimal)"
        if isinstance(problem, UnnamedCodes):
            remedy = 'List them, as in "-9, -8" or "-1 or missing", or delete the row if there are none'
        raise BadModel(f"In line {line} of the table, {written[:80]!r} {cause}. {remedy}.") from None


def _number(line: int, written: str, notation: Notation) -> float:
    with _naming(line, written, "Correct it"):
        number = split_number(written[:100], notation)[0]
        if abs(number) > 1e9:
            raise BadValue("is too large")
        return number


def _scale(layout: Layout) -> tuple[float, Scale | None]:
    """Return the points that every applicant gets, and the scale if the table states one."""
    stated = {}
    for name, (line, written) in layout.settings.items():
        good, *bad = re.split(r"\s*(?::|/| to )\s*", written) if name == "base_odds" else [written]
        if not (divisor := math.prod(_number(line, it, layout.notation) for it in bad)):
            raise BadModel(f'Line {line} of the table has odds to 0. Write them good to bad, as in "20:1".')
        stated[name] = _number(line, good, layout.notation) / divisor
    base = stated.pop("base_points", None)
    if list(stated) == ["base_score"] and base is None:
        raise BadModel(
            'The table has a "base score" and no odds. If it is added to every score, call it "Base points". If it '
            'is the score at some odds, add rows for "Base odds" and "PDO".'
        )
    if absent := [name.replace("_", " ") for name in Scale.model_fields if stated and name not in stated]:
        raise BadModel(f"The table states part of its scale. Add a row for its {' and its '.join(absent)}.")
    return base or 0.0, Scale(**stated) if stated else None


def _read_bin(row: PointsRow, known: set[str] | None, notation: Notation, signs: dict[str, str]) -> Bin:
    label, ends = row.cells.get("bin", ""), [row.cells.get(end, "") for end in ("from", "to")]
    label = label or ("" if any(re.search(r"\d", end) for end in ends) and known is None else ends[0])
    if not (label or any(ends)):
        raise BadModel(f"Line {row.line} of the table has points and no bin. {_EXAMPLES}.")
    with _naming(row.line, label or " to ".join(ends), _EXAMPLES):
        if known is not None:
            return read_category_bin(label, known)
        if len(label) > 200:
            raise BadValue("is too long for a range")
        if label:
            return read_number_bin(label, notation)
        first, last = bounded(signs["from"], ends[0], notation)[0], bounded(signs["to"], ends[1], notation)[1]
        return Bin(values=[first]) if ends[0] == ends[1] else Bin([(first, last)])


def _read_bins(column: str, rows: list[PointsRow], layout: Layout, book: BookColumns) -> list[Bin]:
    known = set(map(text_key, book.categories(column))) if book.is_text(column) else None
    # Where each bin starts at the end of the last, From is included and To is not, as is the custom.
    ends = [
        {row.cells.get(end) for row in rows if row.cells.get("from") != row.cells.get("to")} for end in ("from", "to")
    ]
    share_ends = bool((ends[0] & ends[1]) - {""})
    signs = {
        "from": ">" if share_ends and layout.signs.get("to") == "<=" else ">=",
        "to": "<" if share_ends and layout.signs.get("from") != ">" else "<=",
    }
    return [_read_bin(row, known, layout.notation, signs | layout.signs) for row in rows]


def _choose_row(column: str, rows: list[PointsRow], bins: list[Bin], layout: Layout, book: BookColumns) -> Signal:
    """Return the signal whose cells are positions in `rows`."""

    def only(places: list[int], what: str) -> Any:
        if len(distinct := sorted(set(places))) > 1:
            lines = " and ".join(str(rows[at].line) for at in distinct[:2])
            raise BadModel(f"Lines {lines} of the table both hold {what} of {column}. Keep it in one.")
        return distinct[0] if distinct else INVALID

    null = only([at for at, it in enumerate(bins) if it.missing], "a missing value")
    others = only([at for at, it in enumerate(bins) if it.others], "the other values")
    by_key = defaultdict(list)
    for at, each in enumerate(bins):
        for value in each.values:
            by_key[text_key(value)].append((at, value))
    values = {own[0][1]: only([at for at, _ in own], f"the value {own[0][1]!r}") for own in by_key.values()}
    ranges = sorted((span, at) for at, each in enumerate(bins) for span in each.ranges)
    if not ranges and (book.is_text(column) or _holds_codes(column, book)):
        return Signal(column).lookup(values, others).filled(null)
    for (first, one), (second, other) in pairwise(ranges):
        if first[1] >= second[0] and one != other:
            raise BadModel(
                f"Lines {rows[one].line} and {rows[other].line} of the table both hold {second[0]:.15g} in {column}. "
                'Say which has it, as in "25 to under 35" or "(25, 35]".'
            )
    number = Signal(column, ())
    thresholds = [edge for (first, last), _ in ranges for edge in (below(first), last)]
    compared = number.then("float32") if layout.is_float32 else number
    thresholds = list(map(_in_float32, thresholds)) if layout.is_float32 else thresholds
    in_ranges = compared.choose(thresholds, [*(it for _, at in ranges for it in (others, at)), others])
    return where(number.lookup(dict.fromkeys(values, 1), 0), number.lookup(values, 0), in_ranges).filled(null)


def _in_float32(threshold: float) -> float:
    """A threshold is a stated edge or, where that belongs above, the float before it, which is longer to write."""
    if len(repr(above(threshold))) < len(repr(threshold)):
        return below(float(np.float32(above(threshold))))
    return float(np.float32(threshold)) if abs(threshold) < LARGEST_NUMBER else threshold


def _holds_codes(column: str, book: BookColumns) -> bool:
    """Tell a few bare numbers, which can be categories, from amounts such as "36 months", which are not "36"."""
    return book.has_categories(column) and INVALID not in map(to_number, book.categories(column))
