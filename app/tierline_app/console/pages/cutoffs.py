"""Move a version's cut-offs, see what they would have done, and submit them as a new version."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Response
from markupsafe import Markup
from pydantic import AfterValidator, Field

from tierline.charts import Axis, Series, Size, line_chart
from tierline.files.documents import Document
from tierline.policy.binding import bind
from tierline.policy.document import Cutoffs, with_cutoffs
from tierline.report.sections.cutoffs import basis
from tierline.report.wording import TargetTerms
from tierline.scoring.model import Model
from tierline.stats.cutoff_goals import Goal, Solution, rounding_note, solve
from tierline.stats.cutoffs import DEFAULT_LOSS, CutoffTable, TradeOff, approval_cutoff
from tierline_app.access.permissions import Permission
from tierline_app.console.context import RequestContext, console_router, needs
from tierline_app.console.pages.models import VersionChoice, choose_version
from tierline_app.console.parsing import parse
from tierline_app.console.rendering import version_path
from tierline_app.errors import Invalid
from tierline_app.registry.catalogue import Version
from tierline_app.registry.records import UnknownModel
from tierline_app.registry.registration import NewPolicy, register_policy

router = console_router("/console/cutoffs")

Percent = Annotated[float, Field(ge=0, le=100), AfterValidator(lambda percent: round(percent / 100, 12))]
"""Typed as a percentage, and held as a share."""


class CutoffBoxes(Document):
    medium: Percent | None = None
    high: Percent | None = None


class CutoffForm(CutoffBoxes):
    loss: Percent = DEFAULT_LOSS
    aim: Goal = "approval_rate"
    target: Percent | None = None


class NothingMoved(Invalid):
    pass


@router.get("")
def cutoffs_page(context: Annotated[RequestContext, needs(Permission.READ_MODELS)]) -> Response:
    return _page(context, choose_version(context), context.query)


@router.post("/figures")
def figures(context: Annotated[RequestContext, needs(Permission.READ_MODELS)]) -> Response:
    """Update and Solve. They post, so that the reason comes back with the page and stays out of its address."""
    return _page(context, choose_version(context, context.form.get("of")), context.form)


@router.post("")
def submit(context: Annotated[RequestContext, needs(Permission.REGISTER)]) -> Response:
    choice = choose_version(context, context.form.get("of"))
    with context.catching_refusal():
        if (version := choice.version) is None:
            raise UnknownModel
        cutoffs = _typed(version, parse(CutoffBoxes, context.form))
        if cutoffs == version.sound_policy.cutoffs:
            raise NothingMoved(f"These are the cut-offs of version {version.version}. Move one before you submit.")
        policy = with_cutoffs(version.policy_text, cutoffs)
        body = parse(NewPolicy, context.form, from_version=version.version, policy=policy)
        new = register_policy(context.registry, context.actor, version.model, body, unique=True)
        return context.go_to(version_path(new), "registered")
    return _page(context, choice, context.form, solving=False)


def _page(
    context: RequestContext, choice: VersionChoice, values: Mapping[str, str], *, solving: bool = True
) -> Response:
    version = choice.version
    model = version and context.versions.load(version.model, version.version)
    table = model and model.bundle.evidence.cutoffs
    if not (version and model and table):
        return context.page("cutoffs", choice=choice, table=None)
    solution, loss = Solution(version.sound_policy.cutoffs), DEFAULT_LOSS
    boxes = {name: values[name] for name in ("medium", "high", "loss", "target") if name in values}
    with context.catching_refusal():
        form = parse(CutoffForm, values if solving else {**values, "target": ""})
        solution, loss = _chosen(version, model, table, form), form.loss
        boxes = {} if solving else {"target": values.get("target", "")}
    shown = _figures(version, model, table, solution.cutoffs, loss)
    notes = [note for note in (solution.shortfall, rounding_note(shown["after"])) if note]
    return context.page(
        "cutoffs", choice=choice, table=table, refused_boxes=boxes, aim=values.get("aim"), notes=notes, **shown
    )


def _typed(version: Version, boxes: CutoffBoxes) -> Cutoffs:
    return Cutoffs(
        **dict(version.sound_policy.cutoffs) | boxes.model_dump(include={"medium", "high"}, exclude_none=True)
    )


def _chosen(version: Version, model: Model, table: CutoffTable, form: CutoffForm) -> Solution:
    policy, solution = version.sound_policy, Solution(_typed(version, form))
    if form.target is not None:
        solution = solve(table, form.aim, form.target, solution.cutoffs, policy.actions)
    bind(model.policy.model_copy(update={"cutoffs": solution.cutoffs}), model.schema, model.predictor.target)
    return solution


def _figures(version: Version, model: Model, table: CutoffTable, cutoffs: Cutoffs, loss: float) -> dict[str, Any]:
    actions, words = version.sound_policy.actions, TargetTerms.of(model.bundle)
    before, after = (table.trade_off(each, actions, loss) for each in (version.sound_policy.cutoffs, cutoffs))
    marks = {f"version {version.version}": before.approval_rate}
    if cutoffs != before.cutoffs:
        marks["proposed"] = after.approval_rate
    curve = table.curve(cutoffs, approval_cutoff(actions), loss, steps=50)
    shown = {"before": before, "after": after, "loss": loss, "words": words, "chart": _chart(curve, words, marks)}
    return shown | {"basis": basis(model.bundle, table)}


def _chart(curve: list[TradeOff], words: TargetTerms, marks: dict[str, float]) -> Markup:
    shares = [point.approval_rate for point in curve]
    lines = [Series(words.bad_rate, [point.bad_rate for point in curve], shares)]
    if any(point.expected_loss is not None for point in curve):
        lines.append(Series("Expected loss", [point.expected_loss for point in curve], shares))
    across = Axis("Approval rate", percent=True, low=0, marks=marks)
    up = Axis("" if lines[1:] else words.bad_rate, percent=True, low=0)
    return line_chart("Risk among the approved", lines, across, up, size=Size(740, 230))
