"""What the training rows give evidence on. Scoring flags whatever lies outside it."""

import numpy as np

from tierline.arrays import Floats
from tierline.inputs.schema import Derived, Field, Schema, Seen

_MARGIN = 0.25


def feeding_dates(schema: Schema) -> set[str]:
    """Dates that are there for a derived feature. Every future one is later than the book's, so none is watched."""
    sources = {source for derived in schema.derived for source in derived.sources}
    return {field.name for field in schema.scored if field.kind == "date" and field.name in sources}


def with_evidence(schema: Schema, values: Floats) -> Schema:
    unwatched = feeding_dates(schema)
    measured = {
        factor.name: factor.model_copy(update={"seen": _measure(factor, values[:, column], factor.name in unwatched)})
        for column, factor in enumerate(schema.factors)
    }
    return Schema.model_validate(
        {
            "fields": [measured.get(field.name, field) for field in schema.fields],
            "derived": [measured[derived.name] for derived in schema.derived],
            "id_column": schema.id_column,
            "notation": schema.notation,
        }
    )


def _measure(factor: Field | Derived, cells: Floats, unwatched: bool) -> Seen:
    kind, codes = (factor.kind, factor.special_codes) if isinstance(factor, Field) else ("number", ())
    cells = np.ascontiguousarray(cells)
    nulls = np.isnan(cells)
    present = cells[~(nulls | np.isin(cells, codes))]
    seen = Seen(nulls=bool(nulls.any()))
    if not len(present):
        return seen
    if kind == "category":
        return Seen(nulls=seen.nulls, typical=float(np.bincount(present.astype(np.int64)).argmax()))
    # The lower median is a value that occurs, so a count's typical value is a whole number.
    typical = float(np.quantile(present, 0.5, method="lower"))
    if unwatched:
        return Seen(nulls=seen.nulls, typical=typical)
    lowest, highest = float(present.min()), float(present.max())
    margin = _MARGIN * (highest - lowest)
    low = max(lowest - margin, 0.0) if lowest >= 0 and kind == "number" else lowest - margin
    return Seen(nulls=seen.nulls, typical=typical, low=low, high=highest + margin)
