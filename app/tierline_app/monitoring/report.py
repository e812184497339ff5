"""One version's monitoring report."""

from collections.abc import Iterator, Mapping
from datetime import date

import numpy as np

from tierline.scoring.model import Model
from tierline.stats.cutoffs import APPROVING
from tierline_app.access.permissions import Actor, Permission
from tierline_app.access.visibility import Redactor
from tierline_app.database.connection import Database
from tierline_app.errors import Conflict, Invalid
from tierline_app.monitoring.alerts import outcome_findings
from tierline_app.monitoring.backtest import backtest, calibrations, plain_auc
from tierline_app.monitoring.early_warning import early_warning
from tierline_app.monitoring.schemas import PeriodResult, Report, ReportQuery
from tierline_app.monitoring.tallies import Tally, TallyLayout, daily_tallies, total
from tierline_app.monitoring.traffic import TrafficStatistics
from tierline_app.monitoring.traffic_alerts import recent_days, traffic_findings
from tierline_app.outcomes.maturity import YOUNGEST_MONTHS, AgedLoans, judge_loans
from tierline_app.outcomes.periods import PeriodLength, days_between, period_name, period_starts, suitable_step
from tierline_app.outcomes.stored import BAD, UNDATED, day_number, day_of
from tierline_app.registry.catalogue import Alert, overdue_review
from tierline_app.registry.loading import VersionLoader
from tierline_app.registry.records import find_model, find_version
from tierline_app.runtime.settings import Settings

MOST_PERIODS = 120


class NoVersionToReport(Conflict):
    pass


def monitoring_report(
    database: Database, versions: VersionLoader, settings: Settings, actor: Actor, name: str, query: ReportQuery
) -> Report:
    actor.require(Permission.MONITOR)
    with database.read() as connection:
        number = query.version or find_model(connection, name).live_version
        if number is None:
            raise NoVersionToReport(f"No version of {name} is live. Name one in `version` (--version).")
        is_live = find_version(connection, name, number).live_version == number
    model = versions.load(name, number)
    since, until = query.since or date.min, query.until or date.max
    every_day = daily_tallies(database, versions.load, name, number)
    days = {day: tally for day, tally in every_day.items() if since <= day < until}
    every_loan, window = judge_loans(database, model, name, number, query.window, settings.outcome_window_months)
    decided = every_loan.loans["decided"]
    aged = every_loan.where((decided >= day_number(since)) & (decided < day_number(until)))
    mature = aged.where(aged.mature)

    layout = TallyLayout(model)
    traffic, test = (
        TrafficStatistics(model, layout, total(layout, days.values())),
        backtest(model, aged, mature, window),
    )
    step = query.by or suitable_step(days_between(min(days, default=since), max(days, default=since)))
    watched = days if query.since else recent_days(days)
    warning, excess = early_warning(model, aged)
    findings = (*traffic_findings(model, watched, every_day), *excess, *outcome_findings(test))
    alerts = [Alert(model=name, version=number, **finding._asdict()) for finding in findings]
    report = Report(
        model=name,
        version=number,
        target=model.predictor.target,
        first_day=min(days, default=None),
        last_day=max(days, default=None),
        by=step,
        alerts=(overdue_review(database, name) if is_live else []) + alerts,
        alerts_since=min(watched, default=None),
        window=window,
        outcomes_outside=len(every_loan.loans) - len(aged.loans),
        volume=traffic.volume(),
        score=traffic.score(),
        factors=traffic.factors(),
        reasons=traffic.reasons(),
        fairness=list(traffic.fairness(mature)),
        periods=list(_periods(model, layout, days, mature, step)),
        backtest=test,
        early_warning=warning,
        notes=[],
    )
    report.notes = list(_notes(report, aged))
    _withhold_protected(versions.redactor(actor, name, number), report)
    return report


def _periods(
    model: Model, layout: TallyLayout, days: Mapping[date, Tally], mature: AgedLoans, step: PeriodLength
) -> Iterator[PeriodResult]:
    tallies, starts = list(days.values()), period_starts(np.array([day_number(day) for day in days], np.int64), step)
    distinct = np.unique(starts)
    if len(distinct) > MOST_PERIODS:
        raise Invalid(
            f"By {step} there are {len(distinct):,} periods, over the limit of {MOST_PERIODS}. "
            "Choose a longer period or fewer dates."
        )
    places = np.searchsorted(distinct, mature.loans["decided"], "right").clip(1) - 1
    outcomes = calibrations(model, mature, places, max(len(distinct), 1))
    for place, start in enumerate(distinct.tolist()):
        traffic = TrafficStatistics(
            model, layout, total(layout, (tallies[at] for at in np.flatnonzero(starts == start)))
        )
        own = np.flatnonzero(places == place)
        yield PeriodResult(
            **dict(traffic.volume()),
            name=period_name(day_of(start), step),
            start=day_of(start),
            score=traffic.score().drift,
            factors=traffic.factor_drifts(),
            outcomes=outcomes[place] if len(own) else None,
            auc=plain_auc(mature.bad[own].astype(np.int64), mature.risks[own]),
        )


def _notes(report: Report, aged: AgedLoans) -> Iterator[str]:
    test = report.backtest
    if report.target == "tiers":
        yield (
            "A tier model gives no PD. Its score is half the expected tier, and outcomes show whether its tiers rank "
            "defaults, with no Jeffreys test and no AUC from training to compare with."
        )
    if test is None:
        return
    if test.immature:
        state = "are not in the back-test" if report.early_warning else "are too young to judge"
        rule = (
            f"has been followed for {test.window} months"
            if test.window
            else f"is {YOUNGEST_MONTHS} months old and has closed; to judge open loans by their first months, choose "
            "the month to judge them at (--window)"
        )
        yield (
            f"{test.immature:,} loans {state}. A month's bookings count once that month {rule}. "
            "For a back-test on old loans, load them with their booking dates (--booked) or as matured (--matured)."
        )
    if report.early_warning and report.early_warning.not_followed:
        yield (
            f"The early warning leaves out {report.early_warning.not_followed:,} loans, since none of their month's "
            "bookings was loaded as open."
        )
    if report.early_warning and report.early_warning.stale:
        yield (
            f"The early warning follows {report.early_warning.stale:,} loans only to an earlier date, since open loans "
            "of their months have not been reported since. Load every loan each time, the repaid ones too."
        )
    approved = sum(report.volume.actions[action] for action in APPROVING)
    if len(aged.loans) < approved:
        yield (
            f"Outcomes cover {len(aged.loans):,} applications, and {approved:,} decisions were approvals. "
            "Bad rates are true only if every booked loan is loaded, the open ones too."
        )
    if undated := int(((aged.loans["status"] == BAD) & (aged.loans["dating"] == UNDATED)).sum()):
        effect = "its month's bookings may be left out of" if report.early_warning else "it counts as bad in"
        yield (
            f"{undated:,} defaults have no date (--defaulted). Vintages place each where it was first reported, "
            f"and {effect} any window."
        )


def _withhold_protected(redactor: Redactor, report: Report) -> None:
    report.fairness = report.fairness if redactor.shows_fairness else None
    report.alerts = [alert for alert in report.alerts if redactor.shows_factor(alert.field)]
    report.factors = [factor for factor in report.factors if redactor.shows_factor(factor.name)]
    report.reasons = [it for it in report.reasons if redactor.shows_reason(it.code, it.field)]
    for period in report.periods:
        period.factors = {name: found for name, found in period.factors.items() if redactor.shows_factor(name)}
