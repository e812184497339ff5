"""What a pair of cut-offs would have done on past loans, and the cut-offs that meet a target.

An application counts as *approved* if it is offered a loan: its action is `approve` or `conditional`. *Bad* is the
worst class, which for a tier model is the high tier. Rules and flags are not counted.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Literal, Self

import numpy as np
import pydantic

from tierline.decision import ACTIONS, TIERS, Action, Tier
from tierline.errors import TierlineError
from tierline.files.documents import Document
from tierline.policy.document import Actions, Cutoffs
from tierline.policy.tiers import MEDIAN_TIER, assign_tiers
from tierline.runtime.arrays import Floats, Integers

APPROVING: tuple[Action, ...] = ACTIONS[:2]
DEFAULT_LOSS = 0.45
"""The share of a bad loan that is lost, where the lender gives none."""
DRAFT_APPROVAL_RATE = 0.8
DRAFT_OUTRIGHT_SHARE = 0.75
MOST_CELLS = 50_000

Cutoff = Literal["medium", "high"]
_Share = Annotated[float, pydantic.Field(ge=0, le=1)]
_USUAL_ACTIONS = Actions()
_ROUNDING = 1e-9
_MOST_DECIMALS = 10


class NoSuchCutoff(TierlineError):
    """No cut-off meets a target."""


@dataclass(frozen=True)
class Slice:
    """Some of the applications. The rates are None if there are none."""

    share: float
    bad_rate: float | None
    mean_pd: float | None


@dataclass(frozen=True)
class TradeOff:
    cutoffs: Cutoffs
    measured_at: Cutoffs
    """The cut-offs that the figures are of. They differ from `cutoffs` only where the table is too coarse for those."""
    tiers: dict[Tier, Slice]
    approval_rate: float
    bad_rate: float | None
    """Among the approved, as observed."""
    expected_loss: float | None
    """Their mean PD times the loss on a bad loan, as a share of the amount lent. Tier models have none."""
    profit: float | None
    """Margin on approved good loans less loss on approved bad ones, as a share of the amount applied for."""


class CutoffTable(Document):
    """Out-of-fold predictions, summed into cells of nearly equal probability. Each field has an entry per cell.

    Probabilities are rounded down, so figures are exact for cut-offs written with no more digits than they keep, and
    for any other that passes through no cell.
    """

    n_classes: Literal[2, 3]
    rows: int
    digits: Literal[2, 3] | None = None
    """The significant digits kept of a probability or, near 1, of what it lacks. None is format 1's rounding."""
    worst: Annotated[tuple[_Share, ...], pydantic.Field(min_length=1, max_length=MOST_CELLS)]
    """The probability of the worst class."""
    not_safest: tuple[_Share, ...]
    share: tuple[_Share, ...]
    """Of all the weight, as are the next two."""
    bad: tuple[_Share, ...]
    predicted_bad: tuple[_Share, ...]

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if any(len(part) != len(self.worst) for part in (self.not_safest, self.share, self.bad, self.predicted_bad)):
            raise ValueError("the columns of the cut-off table differ in length")
        if not np.isclose(sum(self.share), 1, atol=1e-4):
            raise ValueError("the shares of the cut-off table do not add up to 1")
        return self

    @classmethod
    def measure(cls, labels: Integers | Floats, probabilities: Floats, weights: Floats | None = None) -> Self:
        """An open loan's label is its chance of ending bad."""
        n_classes = probabilities.shape[1]
        chances = probabilities[:, -1], probabilities[:, 1:].sum(axis=1)
        # A tier model's table has two axes, so a large book can fill too many cells. The last rounding always fits.
        for digits in (3, 2, None):
            grid = _grid(n_classes, digits)
            worst, not_safest = (np.searchsorted(grid, chance, "right") - 1 for chance in chances)
            keys, cells = np.unique(worst * len(grid) + not_safest, return_inverse=True)
            if len(keys) <= MOST_CELLS:
                break
        shares = np.full(len(labels), 1 / len(labels)) if weights is None else weights / weights.sum()

        def summed(amounts: Floats | Integers | float) -> list[float]:
            return np.bincount(cells, shares * amounts).round(12).clip(0, 1).tolist()

        return cls.model_validate(
            {
                "n_classes": n_classes,
                "rows": len(labels),
                "digits": digits,
                "worst": grid[keys // len(grid)].tolist(),
                "not_safest": grid[keys % len(grid)].tolist(),
                "share": summed(1.0),
                "bad": summed(labels if n_classes == 2 else labels == n_classes - 1),
                "predicted_bad": summed(probabilities[:, -1]),
            }
        )

    def trade_off(
        self,
        cutoffs: Cutoffs,
        actions: Actions = _USUAL_ACTIONS,
        loss: float = DEFAULT_LOSS,
        margin: float | None = None,
    ) -> TradeOff:
        not_safest, worst = self._cells[:2]
        tiers = np.where(worst >= cutoffs.high, 2, not_safest >= cutoffs.medium)
        sums = np.array([np.bincount(tiers, column, len(TIERS)) for column in self._cells[2:]])
        share, bad, predicted = sums[:, approving_tiers(actions)].sum(axis=1).tolist()
        is_outcome = self.n_classes == 2
        return TradeOff(
            cutoffs=cutoffs,
            measured_at=Cutoffs(medium=self._read(cutoffs.medium, not_safest), high=self._read(cutoffs.high, worst)),
            tiers={tier: _slice(*sums[:, position].tolist()) for position, tier in enumerate(TIERS)},
            approval_rate=share,
            bad_rate=bad / share if share else None,
            expected_loss=loss * predicted / share if share and is_outcome else None,
            profit=margin * (share - bad) - loss * bad if margin is not None and is_outcome else None,
        )

    def curve(
        self,
        cutoffs: Cutoffs,
        moving: Cutoff = "high",
        loss: float = DEFAULT_LOSS,
        margin: float | None = None,
        steps: int = 20,
    ) -> list[TradeOff]:
        """The trade-offs of approving all below one cut-off, at evenly spaced approval rates."""
        candidates, shares, _ = self._sweep(cutoffs, moving)
        targets = np.linspace(0, 1, steps + 1)[1:]
        chosen = np.unique(np.abs(shares - targets[:, None]).argmin(axis=1))
        moved = (self._moved(cutoffs, moving, float(candidates[at])) for at in chosen if shares[at] > 0)
        return [self.trade_off(pair, actions_below(moving), loss, margin) for pair in moved]

    def for_approval_rate(self, target: float, cutoffs: Cutoffs, moving: Cutoff = "high") -> Cutoffs:
        """Move one cut-off so that the share below it is as near to `target` as it can be."""
        candidates, shares, _ = self._sweep(cutoffs, moving)
        return self._moved(cutoffs, moving, candidates[np.abs(shares - target).argmin()])

    def for_bad_rate(self, target: float, cutoffs: Cutoffs, moving: Cutoff = "high") -> Cutoffs:
        """Move one cut-off to approve the most, with a bad rate of at most `target` below it."""
        candidates, shares, bad = self._sweep(cutoffs, moving)
        # A handful of loans with no default among them would meet any target by luck.
        enough = shares * self.rows >= min(30, self.rows) - _ROUNDING
        meets = np.flatnonzero(enough & (bad <= target * shares + _ROUNDING))
        if not len(meets):
            lowest = (bad[enough] / shares[enough]).min(initial=1)
            raise NoSuchCutoff(
                f"No cut-off gives a bad rate of {target:.2%} or less: the lowest on 30 or more past loans is "
                f"{lowest:.2%}. Raise the target."
            )
        return self._moved(cutoffs, moving, candidates[meets[-1]])

    def for_profit(self, loss: float, margin: float, cutoffs: Cutoffs, moving: Cutoff = "high") -> Cutoffs:
        """Move one cut-off to the PD at which a loan breaks even, which is optimal for calibrated PDs."""
        if self.n_classes != 2:
            raise NoSuchCutoff(
                "A tier model predicts tiers and not defaults, so it has no loss-optimal cut-off. "
                "Solve for an approval rate or a bad rate."
            )
        return self._moved(cutoffs, moving, float(f"{margin / (margin + loss):.3g}"))

    def draft(self) -> Cutoffs:
        """The median tier, or PDs that decline the riskiest fifth and approve three in four of the rest outright."""
        if self.n_classes == 3:
            return MEDIAN_TIER
        high = self.for_approval_rate(DRAFT_APPROVAL_RATE, MEDIAN_TIER).high
        # However risky the book, a first policy offers nothing to someone who is likelier to default than not.
        cutoffs = Cutoffs(medium=0, high=min(high, 0.5))
        outright = DRAFT_OUTRIGHT_SHARE * self.trade_off(cutoffs).approval_rate
        medium = self.for_approval_rate(outright, cutoffs, "medium").medium
        return Cutoffs(medium=min(medium, cutoffs.high), high=cutoffs.high)

    @cached_property
    def _cells(self) -> Floats:
        return np.array([self.not_safest, self.worst, self.share, self.bad, self.predicted_bad])

    def _read(self, cutoff: float, cells: Floats) -> float:
        """Return the cut-off or, if it would part the loans of one cell, that cell's upper edge."""
        grid = _grid(self.n_classes, self.digits)
        below = grid[np.searchsorted(grid, cutoff, "right") - 1]
        return float(self._step_above(below)) if below < cutoff and below in cells else cutoff

    def _step_above(self, edges: Floats) -> Floats:
        grid = _grid(self.n_classes, self.digits)
        return np.append(grid, 1.0)[np.searchsorted(grid, edges, "right")]

    def _sweep(self, cutoffs: Cutoffs, moving: Cutoff) -> tuple[Floats, Floats, Floats]:
        """Each cut-off that makes a difference, with the share and the bad share below it."""
        not_safest, worst, share, bad, _ = self._cells
        if moving == "medium" and self.n_classes == 3:
            share, bad = share * (worst < cutoffs.high), bad * (worst < cutoffs.high)
        edges, cells = np.unique(worst if moving == "high" else not_safest, return_inverse=True)
        # The step just above a cell: nobody riskier than the past loans that were counted gets in.
        candidates = np.append(edges[0], self._step_above(edges))
        shares, bads = (np.append(0, np.bincount(cells, column).cumsum()) for column in (share, bad))
        # No cut-off lets in a probability of 1.
        possible = np.append(True, edges < 1)
        return candidates[possible], shares[possible], bads[possible]

    def _moved(self, cutoffs: Cutoffs, moving: Cutoff, value: float) -> Cutoffs:
        """Move one cut-off. An outcome model's other one moves too if it must, to keep the two in order."""
        value, ordered = float(value), self.n_classes == 2
        if moving == "high":
            return Cutoffs(medium=min(cutoffs.medium, value) if ordered else cutoffs.medium, high=value)
        return Cutoffs(medium=value, high=max(cutoffs.high, value) if ordered else cutoffs.high)


def approving_tiers(actions: Actions = _USUAL_ACTIONS) -> list[int]:
    return [position for position, tier in enumerate(TIERS) if getattr(actions, tier) in APPROVING]


def approval_cutoff(actions: Actions) -> Cutoff:
    """The cut-off that parts the approved from the rest."""
    return "high" if actions.medium in APPROVING else "medium"


def actions_below(cutoff: Cutoff) -> Actions:
    """Return the actions that approve all below a cut-off, and nobody else."""
    return Actions(medium="conditional" if cutoff == "high" else "decline")


def approved(probabilities: Floats, cutoffs: Cutoffs) -> Integers:
    """Return 1 for each row that the usual actions approve, and otherwise 0."""
    return np.isin(assign_tiers(probabilities, cutoffs), approving_tiers()).astype(np.int8)


def _slice(share: float, bad: float, predicted: float) -> Slice:
    return Slice(share, bad / share, predicted / share) if share else Slice(0.0, None, None)


@cache
def _grid(n_classes: int, digits: int | None) -> Floats:
    """Return the cells' edges, as quotients of whole numbers: the very floats that a policy's decimals are read as."""
    if digits:
        steps = np.arange(10**digits)
        scales = [10**decimals for decimals in range(digits, _MOST_DECIMALS + 1)]
        return np.unique([side / scale for scale in scales for side in (steps, scale - steps)])
    if n_classes == 3:
        return np.concatenate([np.arange(100) / 1000, np.arange(10, 100) / 100])
    return np.concatenate([np.arange(1000) / 100_000, np.arange(100, 1000) / 10_000, np.arange(100, 1000) / 1000])
