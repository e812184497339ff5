from typing import Annotated, Any

from fastapi import APIRouter, File, Form, UploadFile
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from tierline.inputs.schema import ModelInputs
from tierline_app.access.keyring import allow
from tierline_app.access.permissions import Actor, Permission
from tierline_app.registry import catalogue, registration, release, review
from tierline_app.registry.catalogue import RegisteredModel, RegistryDep, Version
from tierline_app.registry.registration import NewPolicy
from tierline_app.registry.release import Release
from tierline_app.registry.review import Approval, Retirement, ReviewDate
from tierline_app.web.dependencies import VersionNumber
from tierline_app.web.schemas import Reasoned, ReasonText

router = APIRouter(prefix="/models", tags=["Registry"])

CanRead = Annotated[Actor, allow(Permission.READ_MODELS)]
CanReadInputs = Annotated[Actor, allow(Permission.READ_INPUTS)]
CanRegister = Annotated[Actor, allow(Permission.REGISTER)]
CanApprove = Annotated[Actor, allow(Permission.APPROVE)]
CanRelease = Annotated[Actor, allow(Permission.RELEASE)]
CanShadow = Annotated[Actor, allow(Permission.SHADOW)]
_VERSION = "/{name}/versions/{number}"


class Models(BaseModel):
    models: list[RegisteredModel]


@router.get("")
def list_models(actor: CanRead, registry: RegistryDep) -> Models:
    """Every model, with all that a reviewer needs to know of each version."""
    return Models(models=[registry.in_full(actor, it) for it in catalogue.list_models(registry.database, actor)])


@router.post("", status_code=201)
def register(
    actor: CanRegister,
    registry: RegistryDep,
    bundle: UploadFile,
    policy: Annotated[bytes | None, File(description="Without one, the bundle's draft policy applies.")] = None,
    name: Annotated[str | None, Form(description="Without one, the bundle's name applies.")] = None,
    reason: Annotated[ReasonText | None, Form()] = None,
) -> Version:
    """Register a bundle as its model's next version."""
    text = None if policy is None else registration.uploaded_policy(policy)
    return registration.register(registry, actor, bundle.file.read(), text, name, reason)


@router.get("/{name}")
def get_model(name: str, actor: CanRead, registry: RegistryDep) -> RegisteredModel:
    return registry.in_full(actor, catalogue.get_model(registry.database, actor, name))


@router.get("/{name}/schema")
def live_input_schema(name: str, _: CanReadInputs, registry: RegistryDep) -> dict[str, Any]:
    """The JSON Schema of `applicant` for the live version."""
    return registry.live.serving(name).model.records.json_schema()


@router.get("/{name}/inputs")
def live_inputs(name: str, _: CanReadInputs, registry: RegistryDep) -> ModelInputs:
    """The live version's fields with their units, and its book's notation. `tierline send` reads a file by them."""
    serving = registry.live.serving(name)
    further = serving.shadow_fields - {field.name for field in serving.model.fields}
    return serving.model.inputs().model_copy(update={"shadow_fields": tuple(sorted(further))})


@router.get("/{name}/example")
def live_example_request(name: str, actor: CanReadInputs, registry: RegistryDep) -> dict[str, Any]:
    """A made-up body for `POST /score`."""
    return example_request(name, registry.live.serving(name).version, actor, registry)


@router.post("/{name}/versions", status_code=201)
def register_policy(name: str, body: NewPolicy, actor: CanRegister, registry: RegistryDep) -> Version:
    """Register another policy on a bundle that is already here. It is a new version, and needs its own approval."""
    return registration.register_policy(registry, actor, name, body)


@router.post("/{name}/rollback")
def roll_back(name: str, body: Release, actor: CanRelease, registry: RegistryDep) -> Version:
    """Return to the version that was live before."""
    return release.roll_back(registry, actor, name, body)


@router.post("/{name}/stop")
def stop(
    name: str, body: Reasoned, actor: Annotated[Actor, allow(Permission.STOP)], registry: RegistryDep
) -> RegisteredModel:
    """Refer every application to a person, until an approver resumes."""
    return release.stop(registry, actor, name, body)


@router.post("/{name}/resumption")
def resume(name: str, body: Reasoned, actor: CanRelease, registry: RegistryDep) -> RegisteredModel:
    return release.resume(registry, actor, name, body)


@router.get(_VERSION)
def get_version(name: str, number: VersionNumber, actor: CanRead, registry: RegistryDep) -> Version:
    return catalogue.get_version(registry, actor, name, number)


@router.get(f"{_VERSION}/schema")
def input_schema(name: str, number: VersionNumber, _: CanReadInputs, registry: RegistryDep) -> dict[str, Any]:
    """The JSON Schema of `applicant` for this version."""
    return registry.versions.load(name, number).records.json_schema()


@router.get(f"{_VERSION}/example")
def example_request(name: str, number: VersionNumber, _: CanReadInputs, registry: RegistryDep) -> dict[str, Any]:
    """A made-up body for `POST /score`."""
    applicant = registry.versions.load(name, number).records.example()
    return {"model": name, "application_id": "example-1", "applicant": applicant}


@router.get(f"{_VERSION}/report", response_class=HTMLResponse)
def validation_report(name: str, number: VersionNumber, actor: CanRead, registry: RegistryDep) -> HTMLResponse:
    """The validation report, as one page that needs no network."""
    return catalogue.validation_report(registry, actor, name, number)


@router.post(f"{_VERSION}/approval")
def approve(name: str, number: VersionNumber, body: Approval, actor: CanApprove, registry: RegistryDep) -> Version:
    """Approve a version that someone else registered. Its grave `findings` must be acknowledged."""
    return review.approve(registry, actor, name, number, body)


@router.post(f"{_VERSION}/rejection")
def reject(name: str, number: VersionNumber, body: Reasoned, actor: CanApprove, registry: RegistryDep) -> Version:
    return review.reject(registry, actor, name, number, body)


@router.post(f"{_VERSION}/promotion")
def promote(name: str, number: VersionNumber, body: Release, actor: CanRelease, registry: RegistryDep) -> Version:
    """Make an approved version the one that answers, with no restart."""
    return release.promote(registry, actor, name, number, body)


@router.post(f"{_VERSION}/retirement")
def retire(name: str, number: VersionNumber, body: Retirement, actor: CanRelease, registry: RegistryDep) -> Version:
    """A retired version never goes live again. Its decisions still replay."""
    return review.retire(registry, actor, name, number, body)


@router.post(f"{_VERSION}/review-date")
def set_review_date(
    name: str, number: VersionNumber, body: ReviewDate, actor: CanApprove, registry: RegistryDep
) -> Version:
    return review.set_review_date(registry, actor, name, number, body)


@router.post(f"{_VERSION}/shadow")
def start_shadow(name: str, number: VersionNumber, body: Reasoned, actor: CanShadow, registry: RegistryDep) -> Version:
    """Have this version score live traffic too, after each answer has gone."""
    return release.start_shadow(registry, actor, name, number, body)


@router.post(f"{_VERSION}/shadow/end")
def end_shadow(name: str, number: VersionNumber, body: Reasoned, actor: CanShadow, registry: RegistryDep) -> Version:
    return release.end_shadow(registry, actor, name, number, body)
