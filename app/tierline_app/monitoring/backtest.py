"""Compare a version's risks with what became of its loans."""

from collections.abc import Iterator

import numpy as np

from tierline.decision import TIERS
from tierline.runtime.arrays import Floats, Integers
from tierline.scoring.model import Model
from tierline.stats.bootstrap import estimate_auc
from tierline.stats.curves import reliability_curve
from tierline.stats.metrics import auc
from tierline.stats.predictions import Predictions
from tierline.stats.rates import FEWEST_ROWS, jeffreys_test, rate
from tierline.stats.survival import MOST_UNRESOLVED
from tierline_app.monitoring.schemas import Backtest, Calibration, Vintage
from tierline_app.outcomes.maturity import AgedLoans
from tierline_app.outcomes.periods import period_name, period_starts, suitable_step
from tierline_app.outcomes.stored import NOT_BOOKED, day_of

_MOST_VINTAGES = 12
_LONGEST_VINTAGE = 120
_FEWEST_OF_A_KIND = 5
_RISK_BINS = 4096


def backtest(model: Model, aged: AgedLoans, mature: AgedLoans, window: int | None) -> Backtest | None:
    if not len(aged.loans):
        return None
    bad, risks = mature.bad.astype(np.int64), mature.risks
    gives_pd, booked = model.predictor.target == "outcome", aged.where(aged.loans["status"] != NOT_BOOKED)
    return Backtest(
        as_of=day_of(int(aged.loans["as_of"].max())),
        window=window,
        mature=len(bad),
        immature=len(booked.loans) - len(bad),
        not_booked=len(aged.loans) - len(booked.loans),
        overall=calibrations(model, mature, np.zeros_like(bad), 1)[0],
        tiers=dict(zip(TIERS, calibrations(model, mature, mature.loans["tier"], len(TIERS)), strict=True)),
        reliability=list(reliability_curve(Predictions(bad, np.c_[1 - risks, risks]))) if gives_pd and len(bad) else [],
        auc=estimate_auc(bad, risks) if _can_rank(bad) else None,
        training_auc=model.bundle.evidence.metrics.get("auc") if gives_pd else None,
        expected_auc=_expected_auc(risks) if gives_pd and _can_rank(bad) else None,
        vintages=list(_vintages(booked)),
    )


def calibrations(model: Model, mature: AgedLoans, positions: Integers, n_groups: int) -> list[Calibration]:
    """Compare the bad rate with the mean PD in each group of the loans."""
    sums = (np.bincount(positions, weights, n_groups).tolist() for weights in (None, mature.bad, mature.risks))
    found = []
    for loans, bad, risk in zip(*sums, strict=True):
        pd = risk / loans if loans and model.predictor.target == "outcome" else None
        p_value = None if pd is None else jeffreys_test(pd, loans, bad)
        found.append(Calibration(loans=loans, bad=bad, bad_rate=rate(bad, loans), mean_pd=pd, p_value=p_value))
    return found


def plain_auc(bad: Integers, risks: Floats) -> float | None:
    return auc(bad, risks) if _can_rank(bad) else None


def _can_rank(bad: Integers) -> bool:
    return len(bad) >= FEWEST_ROWS and _FEWEST_OF_A_KIND <= bad.sum() <= len(bad) - _FEWEST_OF_A_KIND


def _expected_auc(pds: Floats) -> float | None:
    """Return the AUC that true PDs would give: each loan counts as bad by its PD, and as good by the rest."""
    if not 0 < pds.mean() < 1:
        return None
    bins = (np.sqrt(pds) * (_RISK_BINS - 1)).astype(np.int64)
    weights = np.concatenate([np.bincount(bins, share, _RISK_BINS) for share in (1 - pds, pds)], dtype=np.float64)
    return auc(np.repeat([0, 1], _RISK_BINS), np.tile(np.arange(_RISK_BINS, dtype=np.float64), 2), weights)


def _vintages(booked: AgedLoans) -> Iterator[Vintage]:
    """Yield each vintage's curve. It stops at its youngest loans' age, so every point is about the same loans."""
    days = booked.loans["booked"]
    step = suitable_step(np.unique(days), "month", _MOST_VINTAGES)
    starts, months = period_starts(days, step), _LONGEST_VINTAGE + 1
    last_default = booked.bad_after.max(where=booked.bad_after < months, initial=1)
    for start in np.unique(starts).tolist():
        own = np.flatnonzero(starts == start)
        known_for = np.quantile(booked.known_for[own], MOST_UNRESOLVED, method="higher")
        defaults = np.bincount(booked.bad_after[own].clip(0, months), minlength=months + 1)[:months]
        curve = defaults.cumsum()[: max(0, min(known_for, booked.age[own].min()) + 1)] / len(own)
        if (booked.known_for[own] >= months).all():
            # Every loan is closed, so nothing follows the last default.
            curve = curve[: last_default + 1]
        yield Vintage(name=period_name(day_of(start), step), loans=len(own), bad_rates=curve.tolist())
