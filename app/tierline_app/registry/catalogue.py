"""What a reviewer sees of the registry. It is stored at registration, so listing loads no model.

Format 1 stored no evidence for a version. `Registry.with_evidence` works that out from the bundle.
"""

from collections.abc import Callable, Sequence
from datetime import date
from functools import cache, partial
from typing import Annotated, Any, NamedTuple

from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from tierline.bundle.evidence import Leak, TrainingData
from tierline.decision import TargetKind
from tierline.errors import BadBundle
from tierline.inputs.schema import Kind
from tierline.policy.document import Policy, parse_policy
from tierline.stats.estimate import Estimate
from tierline.stats.metrics import CUTOFF_FREE_METRICS
from tierline_app.access.permissions import Actor, Permission
from tierline_app.access.visibility import Redactor, redactor_for, visible_event
from tierline_app.database.connection import Database
from tierline_app.database.tables import bundles, models, versions
from tierline_app.ledger.events import AuditEvent
from tierline_app.registry.alterations import VersionAltered, find_alteration
from tierline_app.registry.evidence import VersionEvidence
from tierline_app.registry.live import LiveModels
from tierline_app.registry.live_periods import LivePeriod, is_withdrawn, live_periods, rollback_target
from tierline_app.registry.loading import VersionLoader
from tierline_app.registry.records import (
    EventKind,
    Status,
    find_model,
    find_version,
    history,
    json_hash,
    status_of,
    today,
)
from tierline_app.web.dependencies import provided

_VERSIONS = select(versions, models.c.live_version, models.c.stopped, bundles.c.summary).select_from(
    versions.join(models).join(bundles)
)
# A version that was altered must still be listed, so that it can be rolled back or retired.
_NOT_KNOWN: dict[str, Any] = {
    **{"learner": "unknown", "target": "outcome", "exact_reasons": False, "training_data": None},
    **{"metrics": {}, "disclosures": [], "leaks_let_in": []},
    **{"inputs": [], "protected_fields_in_rules": {}, "policy": None, "policy_text": ""},
}


class BundleSummary(BaseModel):
    learner: str
    target: TargetKind
    exact_reasons: bool
    training_data: TrainingData | None
    metrics: dict[str, Estimate] = Field(description="On the test rows, at the draft's cut-offs.")
    disclosures: list[str] = Field(description="What an approver must know before approving.")
    leaks_let_in: list[Leak] = Field(description="Suspected leaks that the modeller chose to score, with why.")


class Input(BaseModel):
    name: str
    kind: Kind
    required: bool
    scored: bool
    protected: bool


class Version(VersionEvidence, BundleSummary):
    model: str
    version: int
    status: Status
    stopped: bool = Field(description="Whether it is live, and the stop switch is referring every application.")
    withdrawn: bool = Field(description="Whether a rollback ended its last live period.")
    shadow: bool
    bundle_sha256: str
    policy_sha256: str
    registered_by: str
    approved_by: str | None
    review_by: date | None
    review_overdue: bool
    live_periods: list[LivePeriod]
    history: list[AuditEvent]
    inputs: list[Input]
    protected_fields_in_rules: dict[str, str] = Field(description="Each with the policy's justification.")
    policy: Policy | None = Field(description="Null only with `damage`.")
    policy_text: str
    withheld: bool = Field(False, description="Your role sees no rule or result that rests on a protected field.")
    damage: str | None = Field(None, description="What was altered. The policy and description are then left out.")

    @property
    def sound_policy(self) -> Policy:
        if self.policy is None:
            raise VersionAltered(self.damage)
        return self.policy


class Alert(BaseModel):
    model: str
    version: int
    code: str
    text: str
    field: str | None = Field(None, description="The factor that it is about, if one.")
    first_day: date | None = Field(None, description="For a change in the applicants, its likeliest first day.")
    last_day: date | None = Field(None, description="The text's figures are from `first_day` to this day.")


class RegisteredModel(BaseModel):
    name: str
    live_version: int | None
    rolls_back_to: int | None = Field(description="The version that a rollback would make live.")
    stopped: bool = Field(description="Whether the stop switch is referring every application.")
    switch_history: list[AuditEvent]
    alerts: list[Alert] = []
    versions: list[Version]


class Registry(NamedTuple):
    """The parts that the registry's operations use."""

    database: Database
    versions: VersionLoader
    live: LiveModels
    alerts: Callable[[str], list[Alert]]
    """Gives a model's open alerts. Monitoring supplies it, and it is quick enough for every scrape of /metrics."""

    def with_alerts(self, actor: Actor, model: RegisteredModel) -> RegisteredModel:
        actor.require(Permission.READ_MODELS)
        return model.model_copy(update={"alerts": self.visible_alerts(actor, model.name)})

    def visible_alerts(self, actor: Actor, name: str) -> list[Alert]:
        actor.require(Permission.READ_METRICS)
        alerts, redactor = self.alerts(name), cache(partial(self.versions.redactor, actor, name))
        try:
            return [it for it in alerts if it.field is None or redactor(it.version).shows_factor(it.field)]
        except VersionAltered:  # Nobody can tell which fields are protected.
            return [it for it in alerts if it.field is None]

    def with_evidence(self, actor: Actor, version: Version) -> Version:
        actor.require(Permission.READ_MODELS)
        if version.findings is not None or version.damage:
            return version
        try:
            evidence = self.versions.measure(version.model, version.version)
        except (VersionAltered, BadBundle):  # It can still be read about, and retired.
            return version
        redactor = self.versions.redactor(actor, version.model, version.version)
        return version.model_copy(update=dict(evidence.seen_through(redactor)))

    def in_full(self, actor: Actor, model: RegisteredModel) -> RegisteredModel:
        actor.require(Permission.READ_MODELS)
        measured = [self.with_evidence(actor, version) for version in model.versions]
        return self.with_alerts(actor, model).model_copy(update={"versions": measured})


RegistryDep = Annotated[Registry, provided(Registry)]


def list_models(database: Database, actor: Actor) -> list[RegisteredModel]:
    actor.require(Permission.READ_MODELS)
    with database.read() as connection:
        return [
            _model(connection, actor, row) for row in connection.execute(select(models).order_by(models.c.name)).all()
        ]


def get_model(database: Database, actor: Actor, name: str) -> RegisteredModel:
    actor.require(Permission.READ_MODELS)
    with database.read() as connection:
        return _model(connection, actor, find_model(connection, name))


def get_version(registry: Registry, actor: Actor, name: str, number: int) -> Version:
    actor.require(Permission.READ_MODELS)
    with registry.database.read() as connection:
        find_version(connection, name, number)
        row = connection.execute(_VERSIONS.where(versions.c.model == name, versions.c.number == number)).one()
        events = history(connection, name)
        version = _version(connection, row, actor, events, live_periods(events)[number])
    return registry.with_evidence(actor, version)


def validation_report(registry: Registry, actor: Actor, name: str, number: int) -> HTMLResponse:
    # The report's code loads only in a worker that is asked for one.
    from tierline.report.page import CONTENT_SECURITY_POLICY
    from tierline.report.validation import render_report

    actor.require(Permission.READ_MODELS)
    model, version = registry.versions.load(name, number), get_version(registry, actor, name, number)
    redactor = registry.versions.redactor(actor, name, number)
    page = render_report(
        model.bundle, version.bundle_sha256, version.sound_policy, None if redactor.shows_fairness else redactor
    )
    return HTMLResponse(page, headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY})


def overdue_review(database: Database, name: str) -> list[Alert]:
    live = (
        select(versions.c.number, versions.c.review_by).join(models).where(versions.c.number == models.c.live_version)
    )
    with database.read() as connection:
        rows = connection.execute(live.where(models.c.name == name, versions.c.review_by < today()))
        return [
            Alert(model=name, version=number, code="review_overdue", text=f"Its review was due by {due}.")
            for number, due in rows
        ]


def _model(connection: Connection, actor: Actor, model: Row[Any]) -> RegisteredModel:
    events = history(connection, model.name)
    periods = live_periods(events)
    rows = connection.execute(_VERSIONS.where(versions.c.model == model.name).order_by(versions.c.number)).all()
    return RegisteredModel(
        name=model.name,
        live_version=model.live_version,
        rolls_back_to=rollback_target(periods, [row.number for row in rows if row.status == Status.APPROVED]),
        stopped=model.stopped,
        switch_history=[event for event in events if event.version is None],
        versions=[_version(connection, row, actor, events, periods[row.number]) for row in rows],
    )


def _version(
    connection: Connection, version: Row[Any], actor: Actor, events: Sequence[AuditEvent], periods: list[LivePeriod]
) -> Version:
    own = [visible_event(actor, event) for event in events if event.version == version.number]
    damage = find_alteration(connection.engine, version, version.summary, own)
    status = status_of(version)
    return Version(
        **(_NOT_KNOWN if damage else _description(version, actor, own)),
        model=version.model,
        version=version.number,
        status=status,
        stopped=version.stopped and status is Status.LIVE,
        withdrawn=is_withdrawn(periods),
        shadow=version.shadowed_through is not None,
        bundle_sha256=version.bundle_sha256,
        policy_sha256=version.policy_sha256,
        registered_by=version.registered_by,
        approved_by=next((event.holder for event in own if event.kind == EventKind.APPROVED), None),
        review_by=version.review_by,
        review_overdue=status in (Status.APPROVED, Status.LIVE) and version.review_by < today(),
        live_periods=periods,
        history=own,
        damage=damage,
    )


def _description(version: Row[Any], actor: Actor, events: Sequence[AuditEvent]) -> dict[str, Any]:
    whole = parse_policy(version.policy)
    redactor = redactor_for(actor, lambda: Redactor.of(version.inputs, whole))
    policy, text = redactor.policy_and_text(whole, version.policy)
    return {
        **version.summary,
        **dict(_stored_evidence(version, events).seen_through(redactor)),
        "inputs": version.inputs,
        "protected_fields_in_rules": policy.protected,
        "policy": policy,
        "policy_text": text,
        "withheld": redactor.withholds,
    }


def _stored_evidence(version: Row[Any], events: Sequence[AuditEvent]) -> VersionEvidence:
    """Return the evidence that the chain says was registered, or else the figures that hold at any policy."""
    registered = (event.details.get("evidence_sha256") for event in events if event.kind == EventKind.REGISTERED)
    if json_hash(version.evidence) in registered:
        return VersionEvidence.model_validate(version.evidence)
    metrics = version.summary.get("metrics", {})
    return VersionEvidence(metrics={name: metrics[name] for name in CUTOFF_FREE_METRICS if name in metrics})
