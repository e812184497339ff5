from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from tierline_app.access.keyring import allow
from tierline_app.access.permissions import Actor, Permission
from tierline_app.monitoring.book import BookRequest, export_book
from tierline_app.monitoring.report import monitoring_report
from tierline_app.monitoring.schemas import Report, ReportQuery
from tierline_app.registry.loading import VersionsDep
from tierline_app.web.bodies import attachment
from tierline_app.web.dependencies import DatabaseDep, SettingsDep

router = APIRouter(tags=["Monitoring"])
CanMonitor = Annotated[Actor, allow(Permission.MONITOR)]
CanExport = Annotated[Actor, allow(Permission.EXPORT_BOOK)]


@router.get("/models/{name}/monitoring")
def monitor(
    name: str,
    query: Annotated[ReportQuery, Query()],
    actor: CanMonitor,
    database: DatabaseDep,
    versions: VersionsDep,
    settings: SettingsDep,
) -> Report:
    """Volumes, drift, reasons, fairness and the back-test of one version: by default, the live one."""
    return monitoring_report(database, versions, settings, actor, name, query)


@router.post("/models/{name}/book", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}})
def get_book(
    name: str, body: BookRequest, actor: CanExport, database: DatabaseDep, versions: VersionsDep, settings: SettingsDep
) -> StreamingResponse:
    """The loans' inputs and outcomes, as a book for `tierline init` and `tierline train`."""
    chunks = export_book(database, versions.load, settings, actor, name, body)
    return StreamingResponse(chunks, media_type="text/csv", headers=attachment("book.csv"))
