"""Measure a hazard model against loans that were watched for different lengths of time."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from tierline.bundle.timing_evidence import CurvePair, TermCoverage, TimingEvidence
from tierline.decision import TIERS
from tierline.policy.document import Cutoffs
from tierline.policy.tiers import assign_tiers
from tierline.prediction.hazards import NO_TERM, HazardModel
from tierline.runtime.arrays import Floats, Integers
from tierline.stats.rates import FEWEST_ROWS
from tierline.stats.survival import NEVER, best_horizon, cumulative_rate
from tierline_training.datasets.dataset import Dataset, Rows
from tierline_training.evidence.periods import by_period

_MOST_VINTAGES, _MOST_TERMS = 6, 6
_ENOUGH_TEST_DEFAULTS = 200
_MOST_LOAN_MONTHS = 3_000_000
# A month counts as seen while this share of a term's loans, and 30, have had it.
_LEAST_SHARE_SEEN = 0.02


@dataclass(frozen=True)
class FollowedLoans:
    model: HazardModel
    scores: Floats
    pds: Floats
    labels: Integers
    terms: Integers
    watched: Integers
    ended: Integers
    weights: Floats
    dates: Floats

    @classmethod
    def of(cls, model: HazardModel, rows: Rows, probabilities: Floats) -> Self:
        assert not (rows.terms is None or rows.watched is None or rows.ended is None or rows.dates is None)
        pds, weights = probabilities[:, 1], np.ones(len(rows)) if rows.weights is None else rows.weights
        scores = model.scores_for(pds, rows.terms)
        return cls(model, scores, pds, rows.labels, rows.terms, rows.watched, rows.ended, weights, rows.dates)

    def take(self, rows: Integers) -> Self:
        return replace(self, **{it.name: getattr(self, it.name)[rows] for it in fields(self)[1:]})

    def followed_by(self, other: Self) -> Self:
        return replace(
            self, **{it.name: np.r_[getattr(self, it.name), getattr(other, it.name)] for it in fields(self)[1:]}
        )

    def at(self, month: int) -> tuple[Integers, Floats]:
        """Return whether each loan was bad by a month on book, and its PD by then, or NaN if it is younger."""
        months = month - self.model.lag
        pds = self.model.pds(self.scores, self.terms, month)
        bad = (self.labels == 1) & (self.ended <= months)
        return bad.astype(np.int8), np.where(self.watched >= np.minimum(months, self.terms), pds, np.nan)

    def outcomes(self) -> Floats:
        """Return 1 for a loan that went bad within the PD's horizon, and for an open one its chance of doing so."""
        left = self.model.pds_if_open(self.scores, self.terms, self.watched + self.model.lag)
        return np.where(self.ended == NEVER, left, self.at(self.model.last_month)[0])

    def curves(self, name: str, label: int = 1) -> CurvePair:
        """Compare the defaults, or with a label of 0 the repayments, with those that were predicted."""
        # A loan that has had its whole term is known in every later month too.
        known = np.where(self.watched >= self.terms, NEVER, self.watched)
        n_months = min(_months_seen(known), int(self.watched.max(initial=0)))
        months = np.where(self.labels == label, self.ended, NEVER)
        observed = cumulative_rate(months, known, n_months, self.weights)
        rows = np.random.default_rng(0).permutation(len(known))[: _MOST_LOAN_MONTHS // max(n_months, 1)]
        lag = self.model.lag * label
        curves = self.model.curves(self.scores[rows], self.terms[rows], n_months + lag)[1 - label][:, lag:]
        shares = (known[rows, None] > np.arange(n_months)) * self.weights[rows, None]
        predicted = np.cumsum((np.diff(curves, prepend=0) * shares).sum(axis=0) / shares.sum(axis=0).clip(1e-300))
        before = [0.0] * lag * bool(n_months)
        observed, predicted = (before + it.round(6).tolist() for it in (observed, predicted))
        return CurvePair(name=name, loans=len(known), observed=observed, predicted=predicted)


def judging_month(model: HazardModel, test: Rows) -> int:
    """Choose the month on book at which the test rows are judged, by their ages alone."""
    assert test.watched is not None and test.terms is not None
    seen = np.where(test.watched >= test.terms, NEVER, test.watched + model.lag)
    return best_horizon(seen, model.lag, min(model.last_month, int(test.watched.max()) + model.lag))


def measure_timing(
    dataset: Dataset, model: HazardModel, out_of_fold: Floats, test_probabilities: Floats, cutoffs: Cutoffs
) -> tuple[Floats, TimingEvidence]:
    """Return the training rows' `FollowedLoans.outcomes`, and the evidence."""
    assert dataset.follow_up
    training = FollowedLoans.of(model, dataset.training, out_of_fold)
    test = FollowedLoans.of(model, dataset.test, test_probabilities)
    everyone = training.followed_by(test) if dataset.is_split else test
    month, outcomes = judging_month(model, dataset.test), training.outcomes()
    shown, basis = test, "the test rows"
    if test.labels.sum() < _ENOUGH_TEST_DEFAULTS and dataset.is_split:
        shown, basis = everyone, "the test rows and the training rows’ out-of-fold scores"
    tiers = assign_tiers(np.column_stack([1 - shown.pds, shown.pds]), cutoffs)
    dated = everyone.take(np.flatnonzero(~np.isnan(everyone.dates)))
    expected = training.weights * outcomes
    return outcomes, TimingEvidence(
        as_of=dataset.follow_up.as_of,
        judged_at=month,
        judged_rows=(~np.isnan(test.at(month)[1])).sum(),
        still_to_come=expected[training.ended == NEVER].sum() / max(expected.sum(), 1e-300),
        basis=basis,
        coverage=tuple(_coverage(training)),
        repayment=shown.curves("All loans", label=0),
        tiers=[shown.take(np.flatnonzero(tiers == at)).curves(tier) for at, tier in enumerate(TIERS)],
        vintages=[dated.take(rows).curves(name) for name, rows in by_period(dated.dates, _MOST_VINTAGES).items()],
    )


def _months_seen(watched: Integers) -> int:
    enough = max(FEWEST_ROWS, int(_LEAST_SHARE_SEEN * len(watched)))
    return int(np.sort(watched)[-enough]) if len(watched) >= enough else 0


def _coverage(loans: FollowedLoans) -> Iterator[TermCoverage]:
    model, distinct = loans.model, np.unique(loans.terms)
    if len(distinct) > _MOST_TERMS:
        distinct = np.unique(np.quantile(loans.terms, np.linspace(0, 1, _MOST_TERMS + 1)[1:], method="higher"))
    bands = np.searchsorted(distinct, loans.terms)
    for band, longest in enumerate(distinct.tolist()):
        own = loans.take(np.flatnonzero(bands == band))
        shortest, months = int(own.terms.min()), int(model.horizons(np.array([longest]))[0][0])
        seen = _months_seen(own.watched)
        mean_pd = float(np.average(own.pds, weights=own.weights))
        shown = float(np.average(model.pds(own.scores, own.terms, seen + model.lag), weights=own.weights))
        span = f"{longest} months" if shortest == longest else f"{shortest} to {longest} months"
        yield TermCoverage(
            name="No term" if longest == NO_TERM else span,
            loans=len(own.pds),
            longest=longest,
            months=months,
            months_seen=min(seen + model.lag * (months != longest and seen > 0), months),
            mean_pd=mean_pd,
            extrapolated=round(float(np.clip(1 - shown / max(mean_pd, 1e-300), 0, 1)), 3),
        )
