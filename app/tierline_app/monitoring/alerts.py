"""When a version needs attention. A difference must be both large and more than chance to raise an alert."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from sqlalchemy import select

from tierline.errors import BadBundle, BadPolicy
from tierline.stats.drift import FALSE_ALARM_RATE
from tierline.stats.rates import jeffreys_test
from tierline_app.database.connection import Database
from tierline_app.database.tables import models
from tierline_app.ledger.damage import RecordDamaged
from tierline_app.ledger.search import last_seq
from tierline_app.monitoring.backtest import backtest
from tierline_app.monitoring.early_warning import TOLERATED_EXCESS, early_warning
from tierline_app.monitoring.schemas import Backtest
from tierline_app.monitoring.tallies import daily_tallies, tallied_count
from tierline_app.monitoring.traffic_alerts import Finding, recent_days, traffic_findings
from tierline_app.outcomes.maturity import judge_loans, outcomes_revision
from tierline_app.outcomes.periods import latest_day
from tierline_app.registry.alterations import VersionAltered
from tierline_app.registry.catalogue import Alert, overdue_review
from tierline_app.registry.loading import Loader

UNREADABLE = (VersionAltered, RecordDamaged, BadBundle, BadPolicy)
_TOLERATED_AUC_LOSS = 0.03


def outcome_findings(test: Backtest | None) -> Iterator[Finding]:
    if test is None:
        return
    parts = {"Overall": test.overall} | {f"In the {tier} tier": found for tier, found in test.tiers.items()}
    for where, part in parts.items():
        if part.bad_rate and part.mean_pd is not None:
            p_value = jeffreys_test(part.mean_pd * TOLERATED_EXCESS, part.loans, part.bad)
            if p_value < FALSE_ALARM_RATE:
                rates = (
                    f"{part.bad_rate.value:.1%} of {part.loans:,} loans went bad, against a PD of {part.mean_pd:.1%}"
                )
                yield Finding("calibration", f"{where}, {rates}.")
    if test.auc and test.auc.high:
        # Declining the worst applicants lowers the AUC of the rest, which is no fault of the model.
        trained = (test.training_auc.low or test.training_auc.value) if test.training_auc else None
        expected = min(filter(None, (trained, test.expected_auc)), default=None)
        if expected and test.auc.high < expected - _TOLERATED_AUC_LOSS:
            found = f"The AUC on {test.mature:,} loans is {test.auc:.3f}"
            yield Finding("discrimination", f"{found}, where at least {expected:.3f} was to be expected.")
    in_order = [(tier, part.bad_rate) for tier, part in test.tiers.items() if part.bad_rate]
    for (safer, first), (worse, second) in pairwise(in_order):
        if (first.low or 0) > (second.high or 1):
            rate_pair = f"{first.value:.1%} against {second.value:.1%}"
            yield Finding("discrimination", f"The {safer} tier went bad more often than the {worse} tier: {rate_pair}.")


@dataclass
class _CachedFindings:
    """Keeps findings for as long as what they came from stays the same."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    source: Hashable = None
    findings: list[Finding] = field(default_factory=list)

    def get(self, source: Hashable, find: Callable[[], Iterable[Finding]]) -> list[Finding]:
        with self.lock:
            if source != self.source:
                try:
                    self.findings, self.source = list(find()), source
                except UNREADABLE as problem:
                    # The list of models must still open, so that the version can be retired or rolled back.
                    return [Finding("not_monitored", str(problem))]
            return self.findings


class AlertMonitor:
    """Finds the live versions' open alerts, quickly enough for GET /models and every scrape of /metrics."""

    def __init__(self, database: Database, load: Loader, window: int | None) -> None:
        self._database, self._load, self._window = database, load, window
        self._caches: dict[str, tuple[_CachedFindings, _CachedFindings]] = {}

    def open_alerts(self, name: str) -> list[Alert]:
        database = self._database
        with database.read() as connection:
            number = connection.scalar(select(models.c.live_version).where(models.c.name == name))
            decisions = (number, last_seq(connection), tallied_count(connection), latest_day())
            outcomes = (number, outcomes_revision(connection))
        if number is None:
            return []

        def from_traffic() -> Iterable[Finding]:
            days = daily_tallies(database, self._load, name, number, complete=False)
            return traffic_findings(self._load(name, number), recent_days(days), days)

        def from_outcomes() -> Iterable[Finding]:
            model = self._load(name, number)
            aged, window = judge_loans(database, model, name, number, None, self._window)
            test = backtest(model, aged, aged.where(aged.mature), window)
            return [*early_warning(model, aged)[1], *outcome_findings(test)]

        for_traffic, for_outcomes = self._caches.setdefault(name, (_CachedFindings(), _CachedFindings()))
        findings = for_traffic.get(decisions, from_traffic) + for_outcomes.get(outcomes, from_outcomes)
        alerts = [Alert(model=name, version=number, **finding._asdict()) for finding in dict.fromkeys(findings)]
        return overdue_review(database, name) + alerts
