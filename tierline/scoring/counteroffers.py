"""Find the nearest terms that would be approved.

Risk need not fall with the amount, so nothing is bisected: the policy's grid is scored outwards from what was
asked for. Distance is the sum of each field's relative change; ties go to the first in the policy's order.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tierline.decision import ACTIONS, TIERS, Counteroffer
from tierline.errors import BadPolicy, BadValue
from tierline.inputs.readers import Clean, encoder, reader
from tierline.inputs.records import Applicant
from tierline.inputs.schema import UNSEEN, Field
from tierline.inputs.values import Notation
from tierline.policy.document import Adjustable
from tierline.runtime.arrays import Floats
from tierline.scoring.decider import Decider

MAX_COMBINATIONS = 10_000
_FIRST_ROUND = 64


@dataclass(frozen=True, slots=True)
class _Choice:
    raw: Any
    clean: Clean
    cell: float


@dataclass(frozen=True, slots=True)
class _Options:
    """What one applicant asked for, and then the choices that are open to them."""

    choices: list[_Choice]
    cells: Floats
    distances: Floats


class _Axis:
    """One field that the lender may change."""

    def __init__(self, field: Field, adjustable: Adjustable, notation: Notation) -> None:
        self.field = field
        self.capped_by = adjustable.capped_by
        self._downwards_only = adjustable.step is not None and adjustable.maximum is None
        self._encode = encoder(field)
        if field.kind == "date" or (field.kind == "category" and (adjustable.step or adjustable.capped_by)):
            raise self._error("must be a number, or a category with only `values`")
        read = reader(field, notation)
        try:
            pairs = [(raw, read(raw)) for raw in adjustable.values or self._steps(adjustable)]
        except BadValue as problem:
            raise self._error(f"has a value that is not allowed: it {problem}") from None
        self.choices = [_Choice(_plain(raw), clean, self._encode(clean)) for raw, clean in pairs]
        self._cells = np.array([choice.cell for choice in self.choices], np.float64)
        if np.isnan(self._cells).any() or (field.categories and UNSEEN in self._cells):
            raise self._error("has a value that the model has not seen")

    def around(self, asked: Clean) -> _Options:
        kept = _Choice(None, asked, self._encode(asked))
        # With nothing asked for, "never above it" leaves no choice.
        others = np.flatnonzero(self._cells < kept.cell if self._downwards_only else self._cells != kept.cell)
        cells = np.concatenate([[kept.cell], self._cells[others]])
        if isinstance(asked, float):
            distances = np.abs(cells - asked) / (abs(asked) or 1.0)
        else:
            distances = np.minimum(np.arange(len(cells)), 1.0)
        return _Options([kept, *map(self.choices.__getitem__, others.tolist())], cells, distances)

    def _steps(self, adjustable: Adjustable) -> list[float]:
        step, lowest = adjustable.step, adjustable.minimum
        highest = self.field.seen.high if adjustable.maximum is None else adjustable.maximum
        if step is None or lowest is None or highest is None:
            raise self._error("needs a maximum")
        if not (highest - lowest) / step <= MAX_COMBINATIONS or not abs(lowest) / step < 2**53:
            raise self._error(f"has over {MAX_COMBINATIONS:,} steps. Take a larger step, or set a maximum")
        # Rounded, because 0.3 / 0.1 is a little under 3.
        first, last = math.ceil(round(lowest / step, 9)), math.floor(round(highest / step, 9))
        return [round(count * step, 9) for count in range(first, last + 1)]

    def _error(self, problem: str) -> BadPolicy:
        return BadPolicy(f"The policy's counteroffer field {self.field.name} {problem}.")


class Counteroffers:
    def __init__(self, adjustable: Mapping[str, Adjustable], fields: Sequence[Field], notation: Notation) -> None:
        by_name = {field.name: field for field in fields}
        self._axes = [_Axis(by_name[name], settings, notation) for name, settings in adjustable.items()]
        if math.prod(len(axis.choices) for axis in self._axes) > MAX_COMBINATIONS:
            raise BadPolicy(f"The policy's counteroffer has over {MAX_COMBINATIONS:,} combinations. Take larger steps.")

    def nearest(self, model: Decider, record: Mapping[str, Any]) -> Counteroffer | None:
        applicant = model.read(record)
        if not self._axes:
            return None
        choices = [axis.around(applicant.clean[axis.field.name]) for axis in self._axes]
        distances = [options.distances for options in choices]
        total = sum(np.meshgrid(*distances, indexing="ij", sparse=True), start=np.zeros(1))
        # The first is the application as it stands.
        order = np.argsort(total, axis=None, kind="stable")[1:]
        start, size = 0, _FIRST_ROUND
        while start < len(order):
            picks = np.unravel_index(order[start : start + size], total.shape)
            for picked in self._approved(model, applicant, choices, picks):
                changes = {name: choice.raw for name, choice in picked.items() if choice.raw is not None}
                confirmed = model.score({**record, **changes})
                if confirmed.action == "approve":
                    return Counteroffer(
                        changes, confirmed.tier, confirmed.probabilities, confirmed.score, confirmed.terms
                    )
            start, size = start + size, size * 2
        return None

    def _approved(
        self, model: Decider, applicant: Applicant, choices: Sequence[_Options], picks: Sequence[Any]
    ) -> Iterator[dict[str, _Choice]]:
        """The picked combinations that pass the model, the rules and their tier's terms, in order."""
        cells = np.tile(applicant.cells, (len(picks[0]), 1))
        for axis, options, positions in zip(self._axes, choices, picks, strict=True):
            if axis.field.scored:
                column = model.schema.columns[axis.field.name]
                cells[:, column] = options.cells[positions]
        # Rules cost more than the model, so they run only on what the model approves.
        assessment = model.assess(cells, model.rules.evaluate((), len(cells)), explain=False)
        for row in np.flatnonzero(assessment.actions == ACTIONS.index("approve")):
            picked = {
                axis.field.name: options.choices[positions[row]]
                for axis, options, positions in zip(self._axes, choices, picks, strict=True)
            }
            terms = model.policy.terms.get(TIERS[assessment.tiers[row]])
            limits = ((axis, getattr(terms, axis.capped_by)) for axis in self._axes if terms and axis.capped_by)
            if any(limit is not None and not picked[axis.field.name].cell <= limit for axis, limit in limits):
                continue
            clean = applicant.clean | {name: choice.clean for name, choice in picked.items()}
            if not model.rules.evaluate([clean], 1).any():
                yield picked


def _plain(value: float | str) -> float | str:
    return int(value) if isinstance(value, float) and value.is_integer() else value
