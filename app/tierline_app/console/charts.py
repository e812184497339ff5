"""The console's charts: of what moved one applicant's risk, and of each part of a monitoring report."""

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup

from tierline.bundle.fairness_evidence import FOUR_FIFTHS
from tierline.charts import Axis, Series, Size, bar_chart, column_chart, interval_chart, line_chart, signed_bar_chart
from tierline.decision import ACTIONS, TIERS, Action
from tierline.report.wording import contribution_unit, title_of
from tierline.scoring.model import Model
from tierline_app.challengers.shadows import ShadowReport
from tierline_app.monitoring.schemas import (
    Backtest,
    Distribution,
    EarlyWarning,
    FactorDrift,
    FieldFairness,
    PeriodResult,
    Report,
)
from tierline_app.outcomes.periods import days_between, period_name, period_starts
from tierline_app.outcomes.stored import day_of

_HALF = Size(520, 190)
_SHARE = Axis(percent=True, low=0)
# Series take their colours by position, and the third is green: no colour for a decline.
_STACKED: tuple[Action, ...] = ("approve", "decline", "conditional", "refer")
_LATEST_VINTAGES = 8
_COMMONEST_REASONS = 8
_MOST_BARS = 12


def contribution_chart(model: Model, contributions: Mapping[str, float]) -> Markup:
    """Draw the largest factors, worst first, and the sum of the rest."""
    by_size = sorted(contributions, key=lambda name: -abs(contributions[name]))
    shown = by_size if len(by_size) <= _MOST_BARS + 1 else by_size[:_MOST_BARS]
    rest = by_size[len(shown) :]
    shown = sorted(shown, key=lambda name: -contributions[name])
    labels, values = [title_of(model.bundle, name) for name in shown], [contributions[name] for name in shown]
    if rest:
        labels.append(f"{len(rest):,} smaller factors")
        values.append(sum(contributions[name] for name in rest))
    axis = Axis(f"Contribution, in {contribution_unit(model.bundle)}", spec="+.2f")
    return signed_bar_chart("Against the average applicant", labels, values, axis, size=Size(620, 0))


def volume(report: Report) -> Markup:
    title = f"Decisions by {report.by}"
    if len(report.periods) == 1:
        counts = [report.volume.actions[action] for action in ACTIONS]
        labels = [action.capitalize() for action in ACTIONS]
        return bar_chart(f"Decisions by action, {report.periods[0].name}", labels, {"": counts}, size=_HALF)
    periods = _timeline(report)
    series = {action.capitalize(): [it.actions[action] if it else 0 for it in periods.values()] for action in _STACKED}
    return column_chart(title, list(periods), series, size=_HALF)


def reasons(report: Report) -> Markup:
    commonest = report.reasons[:_COMMONEST_REASONS]
    titles = {factor.name: factor.title for factor in report.factors}
    labels = [titles.get(reason.code, reason.text) for reason in commonest]
    shares = [reason.share for reason in commonest]
    return bar_chart("Commonest reasons, of decisions with any", labels, {"": shares}, _SHARE, size=_HALF)


def distribution(title: str, found: Distribution) -> Markup:
    series = {"Training": [it.training for it in found.bins], "Live": [it.live for it in found.bins]}
    return bar_chart(title, [it.name for it in found.bins], series, _SHARE, size=_HALF)


def drift_over_time(report: Report, factor: FactorDrift | None = None) -> Markup:
    """Draw the drift of one factor, or else of the score."""
    periods = _timeline(report)
    drifts = [it and (it.factors[factor.name] if factor else it.score) for it in periods.values()]
    psi = [drift.psi if drift and drift.level != "too few" else None for drift in drifts]
    across, up = Axis(categories=list(periods)), Axis("PSI", low=0, high=0.1, spec=".3f")
    title = f"{factor.title if factor else 'The score'}: drift by {report.by}"
    return line_chart(title, [Series("PSI", psi)], across, up, size=_HALF)


def reliability(test: Backtest) -> Markup:
    line = Series.through("Observed", [(band.predicted, band.observed) for band in test.reliability if band.observed])
    across, up = Axis("Predicted PD", percent=True, low=0), Axis("Observed bad rate", percent=True, low=0)
    return line_chart("Observed against predicted", [line], across, up, diagonal=True, size=_HALF)


def tier_outcomes(test: Backtest) -> Markup:
    tiers = [tier for tier in TIERS if tier in test.tiers]
    series = {"Predicted": [test.tiers[tier].mean_pd for tier in tiers]} if test.overall.mean_pd is not None else {}
    observed = {"Observed": [test.tiers[tier].bad_rate for tier in tiers]}
    return bar_chart("Bad rate by tier", [tier.capitalize() for tier in tiers], series | observed, _SHARE, size=_HALF)


def period_outcomes(report: Report) -> Markup:
    periods = _timeline(report)
    found = [period and period.outcomes for period in periods.values()]
    lines = [Series("Observed", [it.bad_rate if it else None for it in found])]
    if report.target == "outcome":
        lines.append(Series("Predicted", [it.mean_pd if it else None for it in found]))
    across = Axis(categories=list(periods))
    return line_chart(f"Bad rate by {report.by} of decision", lines, across, _SHARE, size=_HALF)


def vintages(test: Backtest) -> Markup:
    lines = [Series(f"{it.name} ({it.loans:,})", it.bad_rates) for it in test.vintages[-_LATEST_VINTAGES:]]
    across, up = Axis("Months on book", low=0), Axis("Cumulative bad rate", percent=True, low=0)
    return line_chart("The latest vintages, with their loans", lines, across, up, size=Size(1070, 220))


def early_warning(warning: EarlyWarning) -> Markup:
    axis = Axis("Defaults over those expected", low=0, high=2, marks={"expected": 1}, spec=".2f")
    parts = {
        "By vintage": {it.name: it.ratio for it in warning.vintages},
        "By tier": {tier.capitalize(): it.ratio for tier, it in warning.tiers.items() if it.loans},
    }
    charts = (interval_chart(title, list(own), list(own.values()), axis, size=_HALF) for title, own in parts.items())
    return Markup().join(charts)


def approval_ratios(field: FieldFairness, title: str) -> Markup:
    labels, ratios = [group.name for group in field.groups], [group.approval_ratio for group in field.groups]
    axis = Axis(low=0.5, high=1.2, marks={"four fifths": FOUR_FIFTHS}, spec=".2f")
    return interval_chart(f"{title}: approval ratio", labels, ratios, axis, size=_HALF)


def shadow_actions(shadow: ShadowReport) -> Markup:
    moves = shadow.action_migration
    series = {
        "Champion": [sum(moves[action].values()) / shadow.compared for action in ACTIONS],
        f"Version {shadow.version}": [sum(row[it] for row in moves.values()) / shadow.compared for it in ACTIONS],
    }
    title = f"Actions, with version {shadow.version} in the shadow"
    return bar_chart(title, [action.capitalize() for action in ACTIONS], series, _SHARE, size=_HALF)


def _timeline(report: Report) -> dict[str, PeriodResult | None]:
    """Return every period from the first to the last by its name, so that one without decisions shows as a gap."""
    found = {period.name: period for period in report.periods}
    days = days_between(report.periods[0].start, report.periods[-1].start)
    names = (period_name(day_of(start), report.by) for start in np.unique(period_starts(days, report.by)).tolist())
    return {name: found.get(name) for name in names}
