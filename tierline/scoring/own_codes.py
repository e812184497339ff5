"""Give an imported scorecard's own reason codes, in its own order: by the points that each has cost."""

from collections.abc import Sequence

import numpy as np

from tierline.bundle.contents import Bundle
from tierline.decision import MAX_REASONS
from tierline.inputs.derived import Deriver
from tierline.prediction.plan import Plan
from tierline.runtime.arrays import Floats, Integers, kernel
from tierline.scoring.adverse import NO_REASON, case_of, first_alike, null_cases
from tierline.scoring.sentences import Sentence


class OwnCodes:
    """Stands in for `AdverseFactors`. `sentences` has those of each of the bundle's reason codes."""

    def __init__(self, bundle: Bundle, sentences: Sequence[Sequence[Sentence]], first: int, overall: int) -> None:
        self._plan = Plan(bundle.schema, tuple(it.points_lost for it in bundle.reason_codes))
        deriver, self._overall = Deriver(bundle.schema), overall
        self._tables = (
            self._plan.columns,
            first + np.cumsum([0, *map(len, sentences)]),
            first_alike([it.code for it in bundle.reason_codes]),
            null_cases(bundle.schema),
            deriver.special_codes,
            deriver.unknown_codes,
            np.array(bundle.baseline.safest[0], np.float64),
        )

    def add(self, chosen: Integers, rows: Integers, values: Floats, *_: object) -> None:
        own = values[rows]
        _fill(chosen, rows, own, self._plan.apply(own).astype(np.float64), self._overall, *self._tables)


@kernel
def _fill(
    chosen: Integers,
    rows: Integers,
    values: Floats,
    lost: Floats,
    overall: int,
    columns: Integers,
    starts: Integers,
    codes: Integers,
    null_cases: Integers,
    special_codes: Floats,
    unknown_codes: Floats,
    safest: Floats,
) -> None:
    totals, leads = np.empty(len(codes)), np.empty(len(codes), np.int64)
    for index, row in enumerate(rows):
        totals[:] = 0.0
        for at, code in enumerate(codes):
            totals[code] += lost[index, at]
            if at == code or lost[index, at] > lost[index, leads[code]]:
                leads[code] = at
        for place in range(MAX_REASONS):
            code = int(np.argmax(totals))
            if chosen[row, place] == NO_REASON and totals[code] > 0:
                totals[code], lead = 0.0, leads[code]
                column, n_cases = columns[lead], starts[lead + 1] - starts[lead]
                value, low, high = values[index, column], safest[column, 0], safest[column, 1]
                case = case_of(value, column, n_cases, null_cases, special_codes, unknown_codes, low, high)
                chosen[row, place] = starts[lead] + case
        if chosen[row, 0] == NO_REASON:
            chosen[row, 0] = overall
