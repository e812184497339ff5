"""Measure what each factor does to the prediction, from the contributions that reasons are made of."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import Effect, EffectBin
from tierline.bundle.profile import bin_names
from tierline.runtime.arrays import Floats, Integers
from tierline.stats.predictions import Predictions
from tierline.stats.rates import FEWEST_ROWS
from tierline_training.datasets.dataset import Dataset
from tierline_training.evidence.performance import measure_drift

# The budget counts work and not the clock, so that the same recipe gives the same evidence.
_BUDGET_MICROSECONDS = 1.5e6
_FEWEST_EXPLAINED, _MOST_EXPLAINED = 100, 10_000
_FEWEST_IN_A_BIN = 3


@dataclass(frozen=True)
class ContributionSample:
    """Holds a seeded sample of the training rows, with each factor's centred contribution towards the worst class."""

    rows: Integers
    contributions: Floats

    @classmethod
    def measure(cls, bundle: Bundle, values: Floats) -> Self:
        predictor = bundle.predictor
        size = np.clip(_BUDGET_MICROSECONDS / predictor.compiled.explaining_cost, _FEWEST_EXPLAINED, _MOST_EXPLAINED)
        rows = np.sort(np.random.default_rng(0).permutation(len(values))[: int(size)])
        direction = len(predictor.directions) - 1
        contributions = predictor.contributions(values[rows], predictor.plan.apply(values[rows]), direction)
        return cls(rows, contributions - bundle.baseline.mean[direction])


def measure_effects(
    dataset: Dataset, bundle: Bundle, training: Predictions, explained: ContributionSample
) -> tuple[Effect, ...]:
    effects = []
    weights, judged = training.row_weights, training.judged_rows
    for column, (factor, bins) in enumerate(zip(bundle.schema.factors, bundle.profile.factors, strict=True)):
        if factor.name not in dataset.factors:
            continue
        positions = bins.locate(dataset.training.values[:, column])
        contributions = explained.contributions[:, column]
        size = len(bins.counts)
        shares = np.bincount(positions, weights, size) / weights.sum()
        bad_rates = _means(positions[judged], training.bad[judged], weights[judged], size, FEWEST_ROWS)
        means = _means(positions[explained.rows], contributions, weights[explained.rows], size, _FEWEST_IN_A_BIN)
        effects.append(
            Effect(
                factor=factor.name,
                importance=np.average(np.abs(contributions), weights=weights[explained.rows]),
                bins=tuple(
                    EffectBin(name=name, share=share, contribution=mean, bad_rate=bad_rate)
                    for name, share, mean, bad_rate in zip(
                        bin_names(bins, factor), shares, means, bad_rates, strict=True
                    )
                    if share
                ),
                drift=measure_drift(bins, dataset.test.values[:, column], len(dataset.factors)),
            )
        )
    return tuple(sorted(effects, key=lambda effect: -effect.importance))


def _means(
    positions: Integers, amounts: Floats | Integers, weights: Floats, size: int, fewest: int
) -> list[float | None]:
    rows, totals, sums = (np.bincount(positions, each, size) for each in (None, weights, weights * amounts))
    return [sums[at] / totals[at] if rows[at] >= fewest and totals[at] else None for at in range(size)]
