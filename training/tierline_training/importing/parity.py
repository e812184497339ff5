"""Prove that an import gives the original's answers: its library's, and the lender's own on the book."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tierline.bundle.import_evidence import ParityCheck
from tierline.inputs.frames import unscorable_cells
from tierline.inputs.schema import UNSEEN, Field
from tierline.inputs.values import LARGEST_NUMBER
from tierline.prediction.points import Scale
from tierline.prediction.predictor import Predictor
from tierline.runtime.arrays import Floats
from tierline.runtime.progress import Progress
from tierline_training.importing.translation.compiler import Compiler
from tierline_training.importing.translation.fields import InputField
from tierline_training.importing.translation.scores import Translation
from tierline_training.importing.translation.signals import BadModel

TOLERANCE = 1e-5
_ROWS_AT_ONCE = 50_000
_MOST_PROBES = 40_000
_ROWS_FOR_A_GAP = 20
_ROWS_SHOWN = 8
_NUDGE = 1e-9
# Scores that are rounded more than this would let a different model pass.
_COARSEST_PD, _COARSEST_POINTS = 0.005, 0.5


class Mismatch(BadModel):
    """The import and the original disagree."""


@dataclass(frozen=True)
class BookRows:
    values: Floats
    place: Callable[[int], str]
    """Says where a row is, such as "line 12"."""


def check_library(
    translation: Translation,
    inputs: Mapping[str, InputField],
    compiler: Compiler,
    predictor: Predictor,
    rows: BookRows,
    bad_class: int,
    progress: Progress,
) -> ParityCheck:
    fields, n_rows = predictor.schema.scored, len(rows.values)
    probes, changes = _probes(fields, rows.values, compiler)
    values, theirs = np.concatenate([rows.values, probes]), []
    assert translation.original
    for start in range(0, len(values), _ROWS_AT_ONCE):
        progress(f"Comparing with {translation.library}", start, len(values))
        chunk = values[start : start + _ROWS_AT_ONCE]
        columns = {it.name: _as_given(inputs[it.name], cells) for it, cells in zip(fields, chunk.T, strict=False)}
        theirs.append(np.asarray(translation.original(columns), np.float64))

    def place(row: int) -> str:
        if row < n_rows:
            return rows.place(row)
        column, source = changes[row - n_rows]
        cell, field = values[row, column], fields[column]
        shown = repr(float(cell)) if field.kind == "number" else "unseen" if cell < 0 else "another category"
        return f"{rows.place(source)}, with {field.name} made {'null' if np.isnan(cell) else shown}"

    original = np.concatenate(theirs) if bad_class else 1 - np.concatenate(theirs)
    remedy = "No bundle was written. The model does something that Tierline cannot match exactly."
    gap = _compare(predictor.probabilities(values)[:, 1], original, TOLERANCE, translation.library, place, remedy)
    return ParityCheck(
        against=translation.library, rows=n_rows, probes=len(probes), largest_gap=gap, tolerance=TOLERANCE
    )


def check_scores(
    name: str, scores: Floats, pds: Floats, points: Floats | None, scale: Scale | None, rows: BookRows
) -> ParityCheck:
    """Compare with the lender's column of PDs or points, to as many decimals as it has."""
    known = np.flatnonzero(~np.isnan(scores))
    if len(known) < min(len(scores), _ROWS_FOR_A_GAP):
        raise BadModel(f"{name} has only {len(known)} scores, too few to prove anything. Fill it in, or leave it out.")
    scores, are_pds = scores[known], 0 <= np.nanmin(scores) <= np.nanmax(scores) <= 1
    if not are_pds and points is None:
        if scale is None:
            raise BadModel(
                f"{name} is not from 0 to 1, so it holds no PDs. If it holds points, give their scale (--base-score, "
                "--base-odds and --pdo). If it holds percentages, write the % sign or divide them by 100."
            )
        points = scale.offset + scale.factor * np.log((1 - pds) / pds)
    decimals = next((it for it in range(12) if np.allclose(scores, scores.round(it), rtol=1e-14, atol=0)), 12)
    rounding, ours = 0.5 * 10.0**-decimals, pds if are_pds or points is None else points
    if rounding > (_COARSEST_PD if are_pds else _COARSEST_POINTS):
        raise BadModel(f"{name} is rounded too much to prove anything. Give PDs to two decimals or more, or points.")
    tolerance = rounding + (TOLERANCE if are_pds else 100 * TOLERANCE)
    remedy = "No bundle was written. Check that the book holds the very values that the original was given."
    if are_pds and np.abs(1 - pds[known] - scores).max() <= tolerance:
        remedy = "They are the probabilities of the other class. Give PDs, or correct --bad-class."
    gap = _compare(ours[known], scores, tolerance, f"the column {name}", lambda row: rows.place(known[row]), remedy)
    unit = "PD" if are_pds else "points"
    return ParityCheck(against=f"the column {name}", rows=len(known), largest_gap=gap, tolerance=tolerance, unit=unit)


def _compare(
    ours: Floats, theirs: Floats, tolerance: float, against: str, place: Callable[[int], str], remedy: str
) -> float:
    gaps = np.abs(ours - theirs)
    # Written so that NaN fails.
    if len(differing := np.flatnonzero(~(gaps <= tolerance))):
        lines = [f"  {place(row)}: {ours[row]:.7g} here, {theirs[row]:.7g} there" for row in differing[:_ROWS_SHOWN]]
        raise Mismatch(
            f"The import differs from {against} on {len(differing):,} of {len(gaps):,} rows, by up to "
            f"{np.fmax.reduce(gaps):.2g} where {tolerance:.2g} is allowed:\n" + "\n".join([*lines, remedy])
        )
    return float(gaps.max())


def _as_given(described: InputField, cells: Floats) -> NDArray[Any]:
    """Turn cells into the values that the library knows: its own categories, in their own type."""
    if described.kind == "number":
        return cells
    own = list(described.categories.values())
    unseen = "(unseen)" if any(isinstance(it, str) for it in own) else max(own) + 7919
    return np.array([*own, np.nan if described.blank is None else described.blank, unseen], object)[
        np.where(np.isnan(cells), len(own), cells).astype(np.int64)
    ]


def _probes(fields: Sequence[Field], values: Floats, compiler: Compiler) -> tuple[Floats, list[tuple[int, int]]]:
    """Return rows of the book with one value changed, and for each its column and its row."""
    random, most = np.random.default_rng(0), max(_MOST_PROBES // len(fields) // 2, 50)
    probes, changes = [], []
    for column, field in enumerate(fields):
        for cells, sources in _odd_values(field, values[:, column], compiler, most, random):
            kept = ~unscorable_cells(field, cells) & ~(np.abs(cells) > LARGEST_NUMBER)
            changed = values[sources[kept]]
            changed[:, column] = cells[kept]
            probes.append(changed)
            changes += [(column, source) for source in sources[kept].tolist()]
    return np.concatenate(probes), changes


def _odd_values(
    field: Field, own: Floats, compiler: Compiler, most: int, random: np.random.Generator
) -> Iterator[tuple[Floats, NDArray[np.int64]]]:
    odd = np.repeat([np.nan, UNSEEN][: 1 + (field.kind == "category")], _ROWS_FOR_A_GAP)
    odd = np.append(odd, random.permutation(np.tile(np.arange(len(field.categories)), 3))[:most])
    yield odd, random.integers(len(own), size=len(odd))
    edges = random.permutation(sorted(compiler.edges.get(field.name, ())))[:most]
    # A row reaches the deep splits near its own value.
    order = np.argsort(own, kind="stable")
    nearby = order[np.searchsorted(own[order], edges).clip(max=len(own) - 1)]
    nudge = _NUDGE * (1 + np.abs(edges)) * (field.name in compiler.inexact)
    yield edges - nudge, nearby
    yield np.nextafter(edges, np.inf) + nudge, nearby
