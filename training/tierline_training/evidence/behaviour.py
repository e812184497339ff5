"""Try the finished bundle on test rows: with values made worse, with values left out, and for their reasons."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from tierline.bundle.behaviour_evidence import Behaviour, ConstraintCost, Outage, ReasonCount, Reversal
from tierline.bundle.contents import Bundle
from tierline.bundle.profile import Bins
from tierline.inputs.derived import DAYS_PER_MONTH, Deriver
from tierline.inputs.schema import Field, Schema
from tierline.runtime.arrays import Floats
from tierline.scoring.decider import CONDITIONAL, DECLINE, REFER, Assessment, Decider
from tierline_training.datasets.dataset import Dataset

# The budgets count work and not the clock, so that the same recipe gives the same evidence.
_CELLS_FOR_A_CHANGE, _EXPLAINING_MICROSECONDS = 1_000_000, 4e5
_SLOW_MICROSECONDS = 5000
_FEWEST_ROWS, _MOST_CHANGED, _MOST_EXPLAINED, _MOST_SCREENED = 50, 500, 2000, 10_000
_ROUNDING = 1e-7


def measure_behaviour(
    dataset: Dataset, bundle: Bundle, keeps_directions: bool, cost: ConstraintCost | None
) -> Behaviour:
    decider, schema = Decider(bundle), bundle.schema
    explaining_cost = bundle.predictor.compiled.explaining_cost
    n_changed = rows_to_change(bundle)
    n_explained = int(np.clip(_EXPLAINING_MICROSECONDS / explaining_cost, _FEWEST_ROWS, _MOST_EXPLAINED))
    rows = np.random.default_rng(0).permutation(len(dataset.test))[:_MOST_SCREENED]
    cells = dataset.test.values[rows, : len(schema.scored)]
    screened = _assess(decider, cells)
    declined = cells[screened.actions == DECLINE][:n_changed]
    explained = _assess(decider, cells[screened.tiers > 0][:n_explained], explain=True).reasons
    sentences = decider.catalogue.sentences
    counts = Counter(sentences[position] for position in explained.ravel().tolist() if position in sentences)
    return Behaviour(
        without_effect=dataset.without_effect,
        keeps_directions=keeps_directions,
        tried_rows=len(cells[:n_changed]),
        reversals=tuple(find_reversals(bundle, cells[:n_changed])),
        declined_rows=len(declined),
        outages=tuple(_outages(decider, declined)) if len(declined) else (),
        cost=cost,
        explained_rows=len(explained),
        reasons=[ReasonCount(factor=it.factor, case=it.case, rows=rows) for it, rows in counts.most_common()],
        without_reason=(explained[:, 0] == len(decider.catalogue.reasons) - 1).sum(),
    )


def rows_to_change(bundle: Bundle) -> int:
    if bundle.predictor.compiled.explaining_cost > _SLOW_MICROSECONDS:
        return 2 * _FEWEST_ROWS
    return int(np.clip(_CELLS_FOR_A_CHANGE // len(bundle.schema.factors) ** 2, _FEWEST_ROWS, _MOST_CHANGED))


def _assess(decider: Decider, cells: Floats, explain: bool = False) -> Assessment:
    return decider.assess(cells, decider.rules.evaluate((), len(cells)), explain=explain)


def find_reversals(bundle: Bundle, cells: Floats) -> Iterator[Reversal]:
    """Find the fields for which a worse value, or withholding the typical one, lowers any of these rows' risk."""
    deriver = Deriver(bundle.schema)

    def at_least(column: int, values: Floats | float | None) -> Floats:
        changed = cells.copy()
        changed[:, column] = values
        return bundle.predictor.probabilities(deriver.complete(changed))[:, :0:-1].cumsum(axis=1)

    as_they_are = at_least(0, cells[:, 0])
    for column, (field, bins) in enumerate(zip(bundle.schema.scored, bundle.profile.factors, strict=False)):
        # A null that training never saw is referred, whatever its score.
        unknown = [*field.unknown_codes, *[np.nan] * (field.seen.nulls and not field.null_means_none)]
        changes = {
            False: (as_they_are, _worse_values(_with_span_direction(field, bundle.schema), bins, cells[:, column]))
        }
        if unknown and field.seen.typical is not None:
            typical = _typical(field, bundle.schema, cells)
            changes[True] = at_least(column, typical), [np.full(len(cells), value) for value in unknown]
        for withheld, (before, tried) in changes.items():
            falls = np.max([(before - at_least(column, it)).max(axis=1) for it in tried], axis=0, initial=0.0)
            if falls.max() > _ROUNDING:
                share = (falls > _ROUNDING).mean()
                yield Reversal(field=field.name, withheld=withheld, share=share, largest_fall=falls.max())


def _with_span_direction(field: Field, schema: Schema) -> Field:
    """A date that is scored as a span has its direction there. The date of application is left as it is."""
    for span in schema.derived:
        if span.operation == "months_between" and span.sources[0] == field.name and span.direction:
            return field.model_copy(update={"direction": -span.direction})
    return field


def _typical(field: Field, schema: Schema, cells: Floats) -> Floats | float | None:
    """Return the typical value. That of a date which is scored as a span is the one that gives the typical span."""
    for span in schema.derived:
        if span.operation == "months_between" and field.name in span.sources and span.seen.typical is not None:
            start, end = (cells[:, schema.columns[name]] for name in span.sources)
            days = round(span.seen.typical * DAYS_PER_MONTH)
            return end - days if field.name == span.sources[0] else start + days
    return field.seen.typical


def _worse_values(field: Field, bins: Bins, cells: Floats) -> list[Floats]:
    """Return the cells a step worse, and at the worst step. Those that are off the scale stay as they are."""
    is_category = field.kind == "category"
    steps = sorted(field.ranks, key=field.ranks.__getitem__) if is_category else [*bins.edges, field.seen.typical]
    steps = [step for step in steps if step is not None]
    if not field.direction or not steps:
        return []
    if is_category:
        places, ladder = np.array([field.ranks.get(cell, np.nan) for cell in cells]), np.arange(len(steps))
    else:
        ends = [end for end in (field.seen.low, field.seen.high) if end is not None and end not in field.special_codes]
        steps = sorted({*steps, *ends})
        places, ladder = np.where(np.isin(cells, field.special_codes), np.nan, cells), np.array(steps)
    if field.direction < 0:
        places, ladder, steps = -places, -ladder[::-1], steps[::-1]
    following = np.searchsorted(ladder, places, side="right")
    can_worsen = following < len(steps)
    return [np.where(can_worsen, np.array(steps)[at], cells) for at in (following.clip(max=len(steps) - 1), -1)]


def _outages(decider: Decider, declined: Floats) -> Iterator[Outage]:
    schema = decider.schema
    bureau = tuple(field.name for field in schema.scored if field.source == "bureau")
    # One field that always refers would hide what the others do together, since a bureau can fail in part.
    passing = tuple(name for name in bureau if not schema.scored[schema.columns[name]].null_is_referred)
    together = [names for names in dict.fromkeys((bureau, passing)) if len(names) > 1]
    for names in (*together, *((field.name,) for field in schema.scored)):
        blanked = declined.copy()
        blanked[:, [schema.columns[name] for name in names]] = np.nan
        actions = _assess(decider, blanked).actions
        yield Outage(fields=names, offered=(actions <= CONDITIONAL).sum(), referred=(actions == REFER).sum())
