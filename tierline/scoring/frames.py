"""Score a frame into the columns that `tierline score` writes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tierline.decision import ACTIONS, TIERS
from tierline.errors import BadTable
from tierline.inputs.frames import FractionCheck, read_frame
from tierline.inputs.names import find_column
from tierline.inputs.values import Notation
from tierline.runtime.arrays import Integers
from tierline.scoring.columns import PROBABILITY_COLUMNS, REASON_COLUMNS
from tierline.scoring.decider import Decider
from tierline.tables.pandas_frames import from_pandas


def score_frame(model: Decider, frame: Any) -> Any:
    if isinstance(frame, pl.DataFrame):
        return _score_whole(model, frame)
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise BadTable(f"score_frame takes a pandas or Polars DataFrame, not a {type(frame).__name__}.")
    headers = [str(header) for header in frame.columns]
    wanted = [*model.records.names, *filter(None, [model.schema.id_column])]
    found = {header for name in wanted if (header := find_column(name, headers))}
    if repeated := sorted(header for header in found if headers.count(header) > 1):
        raise BadTable(f"The frame has more than one column named {repeated[0]}. Drop or rename one.")
    columns = [from_pandas(header, frame.iloc[:, headers.index(header)]) for header in found]
    scored = _score_whole(model, pl.DataFrame(columns))
    result = pd.DataFrame({series.name: series.to_numpy() for series in scored}, index=frame.index)
    # Whole numbers stay whole where a refused row has none.
    return result.astype(
        {it.name: "Int64" for it in scored[:, scored.get_column_index("tier") :] if it.dtype.is_integer()}
    )


def _score_whole(model: Decider, frame: pl.DataFrame) -> pl.DataFrame:
    fractions = FractionCheck(model.fields)
    fractions.look(frame, model.schema.notation)
    fractions.finish()
    return score_polars(model, frame, model.schema.notation)


def score_polars(model: Decider, frame: pl.DataFrame, notation: Notation) -> pl.DataFrame:
    applicants = read_frame(frame, model.fields, model.records.required, notation)
    cells = np.column_stack([applicants.columns[field.name].cells for field in model.schema.scored])
    names = model.rules.reads
    clean = [applicants.columns[name].clean() for name in names]
    facts = ({name: column[row] for name, column in zip(names, clean, strict=True)} for row in range(len(cells)))
    assessment = model.assess(cells, model.rules.evaluate(facts, len(cells)))

    texts = [reason.text for reason in model.catalogue.reasons]
    result = pl.DataFrame(
        {
            "tier": _pick(TIERS, assessment.tiers),
            "action": _pick(ACTIONS, assessment.actions),
            **{
                PROBABILITY_COLUMNS[name]: assessment.probabilities[:, label]
                for label, name in enumerate(model.classes)
            },
            **{name: _pick(texts, assessment.reasons[:, place]) for place, name in enumerate(REASON_COLUMNS)},
        }
    )
    errors = pl.repeat(None, frame.height, dtype=pl.String, eager=True).alias("error")
    result = result.with_columns(**{name: it for name, it in model.numbers(assessment).items() if it is not None})
    if applicants.problems:
        rows = sorted(applicants.problems)
        errors = errors.scatter(rows, ["; ".join(map(str, applicants.problems[row])) for row in rows])
        result = result.select(pl.when(errors.is_null()).then(pl.all()).name.keep())
    result.insert_column(result.get_column_index(REASON_COLUMNS[-1]) + 1, errors)
    if model.schema.id_column and (header := find_column(model.schema.id_column, frame.columns)):
        name = model.schema.id_column
        result.insert_column(0, frame[header].alias(f"id_{name}" if name in result.columns else name))
    return result


def _pick(words: Sequence[str], positions: Integers) -> pl.Series:
    """Return the word at each position, or null for -1."""
    return pl.Series([*words, None], dtype=pl.String).gather(positions.astype(np.int64))
