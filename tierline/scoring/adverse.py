"""Choose the factors that count against an applicant.

Contributions put them in order, with those of one concept added up. A factor is then a reason only if the applicant's
value is on its adverse side, its share is not trivial, and the model gives a clearly lower risk with a better value in
its place. A format 1 bundle has no better values, and its contributions alone decide, as they did.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from tierline.bundle.contents import Bundle
from tierline.decision import MAX_REASONS
from tierline.inputs.derived import Deriver, is_special
from tierline.inputs.schema import Derived, Field, Schema
from tierline.runtime.arrays import Floats, Integers, kernel
from tierline.scoring.sentences import (
    ADVERSE,
    ANY,
    CODE,
    FIRST_CATEGORY,
    HIGH,
    LOW,
    MISSING,
    NONE,
    SHORT_OF_BEST,
    Sentence,
)

NO_REASON = -1
LEAST_SHARE = 0.1
"""Of the applicant's largest contribution."""
LEAST_ODDS_RATIO = 1.05
"""Between the applicant's odds and those with the better value."""
_MOST_TRIED = MAX_REASONS + 2
# Smaller contributions are rounding error, not evidence.
_NEGLIGIBLE = 1e-12
_ROWS_AT_ONCE = 2048


class _Tables(NamedTuple):
    """By factor, unless it says otherwise. Those of the baseline are by direction first."""

    starts: Integers
    """Where each factor's sentences start, and where the last one's end."""
    standings: Integers
    """By direction, then sentence."""
    concepts: Integers
    """The first factor of the same concept."""
    sources: Integers
    """Those of a derived factor, padded with -1."""
    null_cases: Integers
    special_codes: Floats
    unknown_codes: Floats
    typical: Floats
    safest: Floats
    better: Floats


class AdverseFactors:
    def __init__(self, bundle: Bundle, sentences: Sequence[Sequence[Sentence]], first: int, overall: int) -> None:
        """`first` and `overall` are the catalogue's positions of the first sentence and of the overall reason."""
        schema, baseline = bundle.schema, bundle.baseline
        self._predictor = bundle.predictor
        self._deriver = deriver = Deriver(schema)
        self._first, self._overall = first, overall
        self._checked = bool(baseline.better)
        self._references = np.array(baseline.mean, np.float64), np.array(baseline.best, np.float64)
        flat = [sentence for own in sentences for sentence in own]
        self._same_text = first_alike([it.reason.text if self._checked else "" for it in flat])
        sources = np.full((len(schema.factors), max((len(it.sources) for it in schema.derived), default=0)), -1)
        for row, factor in zip(sources, schema.factors, strict=True):
            if isinstance(factor, Derived):
                row[: len(factor.sources)] = [schema.columns[name] for name in factor.sources]
        tables = _Tables(
            starts=np.cumsum([0, *map(len, sentences)]),
            standings=np.array([it.standing for it in flat], np.int8).T.copy(),
            concepts=first_alike([factor.concept for factor in schema.factors]),
            sources=sources,
            null_cases=null_cases(schema),
            special_codes=deriver.special_codes,
            unknown_codes=deriver.unknown_codes,
            typical=np.array([factor.seen.typical for factor in schema.factors], np.float64),
            safest=np.array(baseline.safest, np.float64),
            better=np.array(baseline.better or baseline.mean, np.float64),
        )
        # Numba takes arrays much faster one by one than in a named tuple.
        self._tables: tuple[Any, ...] = tuple(tables)

    def add(
        self,
        chosen: Integers,
        rows: Integers,
        values: Floats,
        probabilities: Floats,
        contributions: Floats,
        directions: Integers,
    ) -> None:
        """Fill the free places of `rows` with their worst factors. The last two arguments have those rows only."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            left = rows[part], contributions[part], directions[part]
            # Compared with the average applicant first, and with the best only where that finds nothing.
            for least, reference in zip((ADVERSE, SHORT_OF_BEST), self._references, strict=True):
                owners, sentences, trials, changed = _candidates(
                    values, *left, reference, least, self._checked, *self._tables
                )
                with_better = self._score(trials, changed) if self._checked and len(owners) else probabilities[:0]
                positions = self._first, self._overall if least == SHORT_OF_BEST else NO_REASON
                without = _fill(
                    chosen, left[0], left[2], owners, sentences, probabilities, with_better, self._same_text, *positions
                )
                if not len(without):
                    break
                left = left[0][without], left[1][without], left[2][without]

    def _score(self, trials: Floats, changed: Integers) -> Floats:
        schema = self._predictor.schema
        if schema.derived:
            trials = np.where(changed, trials, self._deriver.complete(trials[:, : len(schema.scored)]))
        return self._predictor.probabilities(trials)


def first_alike(keys: Sequence[str]) -> Integers:
    """Return where each key first occurs. An empty key is like no other."""
    firsts: dict[str, int] = {}
    return np.array([firsts.setdefault(key, at) if key else at for at, key in enumerate(keys)], np.int64)


def null_cases(schema: Schema) -> Integers:
    return np.array([NONE if isinstance(it, Field) and it.null_means_none else MISSING for it in schema.factors])


@register_jitable(inline="always")
def case_of(
    value: float,
    column: int,
    n_cases: int,
    null_cases: Integers,
    special_codes: Floats,
    unknown_codes: Floats,
    low: float,
    high: float,
) -> int:
    """Return which of a factor's sentences fits its value. `low` and `high` are the ends of its safest range."""
    if np.isnan(value):
        return null_cases[column]
    if n_cases > FIRST_CATEGORY:
        return FIRST_CATEGORY + int(value) if 0 <= value < n_cases - FIRST_CATEGORY else ANY
    if is_special(special_codes, column, value):
        return CODE if is_special(unknown_codes, column, value) else NONE
    return LOW if value < low else HIGH if value > high else ANY


@kernel
def _candidates(
    values: Floats,
    rows: Integers,
    contributions: Floats,
    directions: Integers,
    reference: Floats,
    least: int,
    checked: bool,
    starts: Integers,
    standings: Integers,
    concepts: Integers,
    sources: Integers,
    null_cases: Integers,
    special_codes: Floats,
    unknown_codes: Floats,
    typical: Floats,
    safest: Floats,
    better: Floats,
) -> tuple[Integers, Integers, Floats, Integers]:
    """Return, for each candidate: its place in `rows`, its sentence, its row with better values, and which changed."""
    n_factors, most = len(concepts), len(rows) * _MOST_TRIED
    owners, sentences, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    trials, changed = np.empty((most * checked, n_factors)), np.zeros((most * checked, n_factors), np.int8)
    harm, totals = np.empty(n_factors), np.empty(n_factors)
    cases, leads = np.empty(n_factors, np.int64), np.empty(n_factors, np.int64)
    unknown, adverse = np.empty(n_factors, np.bool_), np.empty(n_factors, np.bool_)
    for index, row in enumerate(rows):
        direction = directions[index]
        totals[:], leads[:] = 0.0, -1
        for column in range(n_factors):
            value, n_cases = values[row, column], starts[column + 1] - starts[column]
            low, high = safest[direction, column, 0], safest[direction, column, 1]
            case = case_of(value, column, n_cases, null_cases, special_codes, unknown_codes, low, high)
            cases[column], unknown[column] = case, MISSING <= case <= CODE
            harm[column] = contributions[index, column] - reference[direction, column]
            standing = standings[direction, starts[column] + case]
            if checked and ((case == LOW and value > typical[column]) or (case == HIGH and value < typical[column])):
                standing = min(standing, SHORT_OF_BEST)
            adverse[column] = harm[column] > _NEGLIGIBLE and standing >= least
            for source in sources[column]:
                # A ratio to a value that was only assumed says nothing true of the applicant.
                if checked and source >= 0 and unknown[source] and not np.isnan(value):
                    unknown[column], adverse[column] = True, False
            concept = concepts[column]
            totals[concept] += harm[column]
            if adverse[column] and (leads[concept] < 0 or harm[column] > harm[leads[concept]]):
                leads[concept] = column
        floor = max(_NEGLIGIBLE, LEAST_SHARE * totals.max() * checked)
        for concept in range(n_factors):
            totals[concept] *= leads[concept] >= 0
        for _ in range(_MOST_TRIED):
            concept = int(np.argmax(totals))
            if totals[concept] <= floor:
                break
            totals[concept] = 0.0
            owners[count], sentences[count] = index, starts[leads[concept]] + cases[leads[concept]]
            for column in range(n_factors * checked):
                trials[count, column] = values[row, column]
                if adverse[column] and concepts[column] == concept:
                    changed[count, column] = 1
                    trials[count, column] = typical[column] if unknown[column] else better[direction, column]
            count += 1
    return owners[:count], sentences[:count], trials[:count], changed[:count]


@kernel
def _fill(
    chosen: Integers,
    rows: Integers,
    directions: Integers,
    owners: Integers,
    sentences: Integers,
    probabilities: Floats,
    with_better: Floats,
    same_text: Integers,
    first: int,
    last_resort: int,
) -> Integers:
    """Give each row those of its candidates that pass, if there is a check. Return where in `rows` none did."""
    without = np.ones(len(rows), np.bool_)
    for candidate, index in enumerate(owners):
        row, cut = rows[index], directions[index] + 1
        if len(with_better):
            now, then = probabilities[row], with_better[candidate]
            if now[cut:].sum() * then[:cut].sum() <= LEAST_ODDS_RATIO * then[cut:].sum() * now[:cut].sum():
                continue
        without[index] = False
        for place in range(MAX_REASONS):
            taken = chosen[row, place]
            if taken == NO_REASON:
                chosen[row, place] = first + sentences[candidate]
            if taken == NO_REASON or (taken >= first and same_text[taken - first] == same_text[sentences[candidate]]):
                break
    for index, row in enumerate(rows):
        if without[index] and chosen[row, 0] == NO_REASON:
            chosen[row, 0] = last_resort
    return np.flatnonzero(without)
