"""Write a scorecard as the CSV that `tierline import` reads."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from tierline.bundle.contents import Bundle
from tierline.inputs.schema import Derived
from tierline.inputs.values import beyond_doubt, text_key
from tierline.tables.writer import csv_bytes
from tierline_training.exporting.card import Characteristic, read_card
from tierline_training.importing.formats.points.bins import MISSING_WORDS, OTHER_WORDS


def points_table(bundle: Bundle) -> bytes:
    card, scale = read_card(bundle), bundle.scale
    rows = [
        ("Base score", "", _number(scale.base_score), ""),
        ("Base odds", "", _number(scale.base_odds), ""),
        ("PDO", "", _number(scale.pdo), ""),
        ("Precision", "", "float32", ""),
        ("Characteristic", "Bin", "Points", "Definition"),
        ("Base points", "", str(card.base_points), ""),
    ]
    for each in card.characteristics:
        definition = _definition(bundle, each.factor) if isinstance(each.factor, Derived) else ""
        for label, points in _bins(each):
            rows.append((each.factor.name, label, str(points), definition))
            definition = ""
    frame = pl.DataFrame(rows, orient="row").select(pl.all().replace("", None))
    return csv_bytes(frame, header=False)


def _number(number: float) -> str:
    return beyond_doubt(np.format_float_positional(number, trim="-"))


def _bins(each: Characteristic) -> Iterator[tuple[str, int]]:
    starts = [_number(float(str(np.float32(start)))) for start in each.starts]
    labels = ["any value"]
    if starts:
        labels = [f"under {starts[0]}", *map("{} to under {}".format, starts, starts[1:]), f"{starts[-1]} or more"]
    yield from zip(labels, each.ranges, strict=False)
    for points, values in each.values.items():
        yield ", ".join(_quoted(it) if isinstance(it, str) else f"code {_number(it)}" for it in values), points
    if not each.ranges:
        yield "any other category", each.others
    yield "(missing)", each.missing


def _quoted(category: str) -> str:
    is_plain = not re.search(r"""[,;|"'\n]| or |^[=+\-@]""", category)
    if is_plain and text_key(category).strip("()") not in MISSING_WORDS | OTHER_WORDS:
        return category
    return '"' + category.replace('"', '""') + '"'


def _definition(bundle: Bundle, derived: Derived) -> str:
    text = f"{derived.operation.replace('_', ' ')}: {', '.join(derived.sources)}"
    if derived.bounds:
        text += "; kept within {:.15g} and {:.15g}".format(*derived.bounds)
    if derived.fills_unknown:
        typical = (bundle.schema.factors[bundle.schema.columns[name]].seen.typical for name in derived.sources)
        text += "; an unknown one counts as " + ", ".join(f"{value or 0:.15g}" for value in typical)
    return text
