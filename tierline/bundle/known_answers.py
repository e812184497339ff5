"""Made-up applicants with their expected results, which prove that a bundle still scores as it did."""

from typing import Self

import numpy as np

from tierline.bundle.contents import Bundle
from tierline.files.documents import Document
from tierline.inputs.derived import Deriver
from tierline.inputs.schema import UNSEEN
from tierline.runtime.arrays import Floats

TOLERANCES = (1e-9, 1e-5)
"""For probabilities, then contributions. Trees' contributions are float32, and a later kernel may round otherwise."""
_ROWS = 32


class KnownAnswers(Document):
    cells: tuple[tuple[float | None, ...], ...]
    probabilities: tuple[tuple[float, ...], ...]
    contributions: tuple[tuple[float, ...], ...]
    """The first row's, in each direction."""

    @classmethod
    def record(cls, bundle: Bundle) -> Self:
        cells = synthetic_cells(bundle, _ROWS)
        probabilities, contributions = _answer(bundle, cells)
        return cls(
            cells=np.where(np.isnan(cells), np.array(None), cells).tolist(),
            probabilities=probabilities.tolist(),
            contributions=contributions.tolist(),
        )

    def check(self, bundle: Bundle) -> None:
        cells = np.array(self.cells, np.float64)
        if cells.shape != (_ROWS, len(bundle.schema.scored)):
            raise ValueError("its known-answer rows do not fit its fields")
        saved = (self.probabilities, self.contributions)
        for found, stored, tolerance in zip(_answer(bundle, cells), saved, TOLERANCES, strict=True):
            expected = np.array(stored, np.float64)
            if found.shape != expected.shape or not np.allclose(found, expected, rtol=tolerance, atol=tolerance):
                raise ValueError("it does not give the answers that it was saved with")


def synthetic_cells(bundle: Bundle, n_rows: int) -> Floats:
    """Draw each field on its own from the profile's bins, so that no row is a real person's."""
    random = np.random.default_rng(0)
    columns = []
    for field, bins in zip(bundle.schema.scored, bundle.profile.factors, strict=False):
        typical = np.nan if field.seen.typical is None else field.seen.typical
        ordinary = [UNSEEN] if field.kind == "category" else bins.edges
        columns.append(random.choice([*bins.matches, *ordinary, typical, np.nan], n_rows))
    return np.column_stack(columns)


def _answer(bundle: Bundle, cells: Floats) -> tuple[Floats, Floats]:
    predictor = bundle.predictor
    values = Deriver(bundle.schema).complete(cells)
    first = predictor.plan.apply(values[:1])
    contributions = [predictor.contributions(values[:1], first, at) for at in range(len(predictor.directions))]
    return predictor.probabilities(values), np.vstack(contributions)
