"""Compare the defaults so far with those that a hazard model expects by each loan's age.

It needs only each loan's status and the day on which that held, so it can speak years before a cohort has closed.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from tierline.decision import TIERS, Tier
from tierline.inputs.derived import DAYS_PER_MONTH
from tierline.prediction.hazards import HazardModel
from tierline.runtime.arrays import Floats, Integers
from tierline.scoring.model import Model
from tierline.stats.drift import FALSE_ALARM_RATE
from tierline.stats.estimate import TAILS, Estimate
from tierline.stats.rates import jeffreys_test
from tierline.stats.survival import last_whole_month
from tierline_app.monitoring.schemas import DefaultsSoFar, EarlyWarning, VintageSoFar
from tierline_app.monitoring.traffic_alerts import Finding
from tierline_app.outcomes.maturity import AgedLoans, followed_until, is_clear_at, terms_of
from tierline_app.outcomes.periods import period_name, period_starts, suitable_step
from tierline_app.outcomes.stored import BAD, NOT_BOOKED, day_of

TOLERATED_EXCESS = 1.2
FIRST_MONTH = 3
_MOST_VINTAGES = 12
_STALE_DAYS = 62
# The runs of latest monthly cohorts that are tested, so that old ones cannot dilute a change.
_LATEST_COHORTS = (1, 2, 3, 6, 12, 24)


def early_warning(model: Model, aged: AgedLoans) -> tuple[EarlyWarning | None, list[Finding]]:
    """Return the figures and the alerts that they call for. A model without hazards has neither."""
    if (hazards := model.predictor.hazard_model) is None or not len(aged.loans):
        return None, []
    until = followed_until(aged, aged.age >= terms_of(aged.loans))
    months = last_whole_month(until) - aged.cohort
    longest, latest = hazards.last_known_month, aged.loans["as_of"].max()
    in_reach = (months < longest) | is_clear_at(longest, aged.loans, aged.cohort, aged.bad_after)
    counted = (until >= 0) & (months >= FIRST_MONTH) & in_reach
    own, too_young, months = aged.where(counted), (until >= 0) & (months < FIRST_MONTH), months[counted]
    cohorts, firsts, places = np.unique(own.cohort, return_index=True, return_inverse=True)
    cells = places * len(TIERS) + own.loans["tier"]
    parts = _each_loan(hazards, own, until[counted], months, longest)
    # By monthly cohort, then tier.
    sums: Floats = np.stack(
        [np.bincount(cells, it, len(cohorts) * len(TIERS)).reshape(-1, len(TIERS)) for it in parts], axis=2, dtype=float
    )
    days, ages = own.loans["booked"][firsts], months[firsts]
    step = suitable_step(days, "month", _MOST_VINTAGES)
    starts = period_starts(days, step)
    vintages = {period_name(day_of(start), step): starts == start for start in np.unique(starts).tolist()}
    warning = EarlyWarning(
        overall=_compare(sums),
        tiers=_by_tier(sums),
        vintages=[
            VintageSoFar(
                **dict(_compare(sums[at])),
                name=name,
                youngest=ages[at].min(),
                oldest=ages[at].max(),
                tiers=_by_tier(sums[at]),
            )
            for name, at in vintages.items()
        ],
        too_young=too_young.sum(),
        stale=((until >= 0) & (until < latest - _STALE_DAYS)).sum(),
        not_followed=((until < 0) & (aged.loans["status"] != NOT_BOOKED)).sum(),
    )
    runs = {f"booked in {name}": sums[at] for name, at in vintages.items()}
    for size in _LATEST_COHORTS:
        if size < len(cohorts):
            runs[f"booked since {period_name(day_of(int(days[-size])), 'month')}"] = sums[-size:]
    return warning, list(_findings(sums, runs))


def _each_loan(hazards: HazardModel, own: AgedLoans, until: Integers, months: Integers, longest: int) -> list[Floats]:
    """Return, for each loan, the four amounts that are summed. `months` are the whole ones up to the day `until`."""
    loans, terms = own.loans, terms_of(own.loans)
    scores = hazards.scores_for(loans["risk"].astype(np.float64), terms)
    next_month = (own.cohort + months + 1).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    part = ((until + 1 - next_month) / DAYS_PER_MONTH).clip(0, 1)
    before, after = (hazards.pds(scores, terms, np.minimum(it, longest)) for it in (months, months + 1))
    expected = before + part * (after - before)
    # A default that was reported later counts only if it would have shown by then, even if dated by the last payment.
    shown = (loans["as_of"] <= until) | (loans["ended"] + hazards.lag * DAYS_PER_MONTH <= until)
    bad = (loans["status"] == BAD) & shown & ((months < longest) | (own.bad_after <= longest))
    # The PD up to an age is only as sure as the training defaults by that age make it.
    seen = np.array(hazards.hazards.defaults_seen)
    evidence = seen[(np.minimum(months, longest) - hazards.lag).clip(1, len(seen)) - 1] + 1
    return [np.ones(len(loans)), bad.astype(np.float64), expected, expected / np.sqrt(evidence)]


def _totals(sums: Floats) -> list[float]:
    return sums.reshape(-1, sums.shape[-1]).sum(axis=0).tolist()


def _p_value(sums: Floats) -> float:
    """Test the loans' defaults against the training loans', as two Poisson counts."""
    _, bad, expected, deviation = _totals(sums)
    # One default more is expected, since a model may allow none in a loan's first months.
    in_training, expected = ((expected + 1e-9) / (deviation + 1e-9)) ** 2, expected + 1
    return jeffreys_test(expected / (expected + in_training), bad + in_training, bad)


def _compare(sums: Floats) -> DefaultsSoFar:
    loans, bad, expected, _ = _totals(sums)
    ratio = None
    if expected >= 1:
        low, high = special.gammaincinv(bad + 0.5, TAILS) / expected
        ratio = Estimate(value=bad / expected, low=min(low, bad / expected), high=high)
    return DefaultsSoFar(loans=loans, bad=bad, expected=expected, ratio=ratio, p_value=_p_value(sums))


def _by_tier(sums: Floats) -> dict[Tier, DefaultsSoFar]:
    return {tier: _compare(sums[:, at]) for at, tier in enumerate(TIERS)}


def _findings(sums: Floats, runs: dict[str, Floats]) -> Iterator[Finding]:
    """Yield the clearest excess among the loans of some months or of all, and that of each tier that has one."""
    tiers = {f"in the {tier} tier": sums[:, at] for at, tier in enumerate(TIERS)}
    runs = {"that have had three months": sums} | runs

    def chance(own: Floats) -> float:
        """Return the p-value of an excess that is large enough to matter, allowing for all the parts but the whole."""
        _, bad, expected, _ = _totals(own)
        return (
            _p_value(own) * (1 if own is sums else len(runs) + len(tiers)) if bad > TOLERATED_EXCESS * expected else 1
        )

    clearest = min(runs, key=lambda name: chance(runs[name]))
    for name, own in ({clearest: runs[clearest]} | tiers).items():
        if chance(own) < FALSE_ALARM_RATE:
            loans, bad, expected, _ = _totals(own)
            found = f"Of {loans:,.0f} loans {name}, {bad:,.0f} have gone bad"
            yield Finding("early_warning", f"{found}, where {expected:,.1f} were expected by their age.")
