"""Load a file that says what became of the loans."""

from collections import defaultdict
from typing import Annotated

from fastapi import Response

from tierline.inputs.outcomes import STATUSES
from tierline.tables.options import Reading
from tierline_app.access.permissions import Permission
from tierline_app.console.context import RequestContext, console_router, needs
from tierline_app.console.faults import with_labels
from tierline_app.console.parsing import lines, parse, refuse_box
from tierline_app.outcomes.loading import recent_loads
from tierline_app.outcomes.schemas import LoadOptions, Outcome
from tierline_app.outcomes.uploads import OutcomeUpload, UploadReport, load_upload
from tierline_app.registry.catalogue import list_models

router = console_router("/console/outcomes")
CanLoad = Annotated[RequestContext, needs(Permission.LOAD_OUTCOMES)]

# The file's reader and the loader name the command's options. These are the boxes that stand for them.
_LABELS = {
    "--id": "Application id",
    "--status": "Status",
    "--booked": "Day of booking",
    "--defaulted": "Day of default",
    "--closed": "Day of closing",
    "--good": "Repaid",
    "--bad": "Defaulted",
    "--open": "Still running",
    "--not-booked": "Never booked",
    "--declined-were-booked": "Declined applications were booked too",
    "--day-first": "Dates",
    "--month-first": "Dates",
    "--decimal": "Decimal mark",
    "--separator": "Separator",
    "--encoding": "Encoding",
    "--sheet": "Sheet",
    "--header-row": "Line of the column names",
}


@router.get("")
def outcomes_page(context: CanLoad) -> Response:
    return _page(context)


@router.post("")
def load(context: CanLoad) -> Response:
    with context.catching_refusal():
        form = context.form
        words = {status: own for status in STATUSES if (own := lines(form.get(f"words.{status}", "")))}
        options, reading = parse(LoadOptions, form, words=words), parse(Reading, form)
        if "file" not in context.files:
            refuse_box("file", "is required")
        columns = {it: name for it in Outcome.model_fields if (name := form.get(f"column.{it}", "").strip())}
        upload = OutcomeUpload(*context.files["file"], reading, columns)
        return _page(context, load_upload(context.database, context.versions.load, context.actor, upload, options))
    if context.problem:
        context.problem.detail = with_labels(context.problem.detail, _LABELS)
    return _page(context)


def _page(context: RequestContext, report: UploadReport | None = None) -> Response:
    left_out: defaultdict[str, list[tuple[int, str | None]]] = defaultdict(list)
    for line, application_id, problem in report.left_out if report else ():
        left_out[with_labels(problem, _LABELS)].append((line, application_id))
    return context.page(
        "outcome_loads",
        labels=_LABELS,
        report=report,
        left_out=left_out,
        loads=recent_loads(context.database, context.actor),
        models=[(model.name, model.name) for model in list_models(context.database, context.actor)],
    )
