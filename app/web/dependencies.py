"""What routes ask for: the service, and the actor behind a key with the right role."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request, params
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.keys.roles import STAFF, Actor, Role
from app.service import Service

_bearer = HTTPBearer(scheme_name="Key", description="A key from `tierline keys create`.", auto_error=False)


async def _service(request: Request) -> Service:
    return request.app.state.service


ServiceDep = Annotated[Service, Depends(_service)]


def allow(*roles: Role) -> params.Depends:
    """Use as `actor: Annotated[Actor, allow(Role.AUDITOR, Role.ADMIN)]`."""
    return params.Depends(_actor_with(roles))


def _actor_with(roles: tuple[Role, ...]) -> Callable[..., Awaitable[Actor]]:
    async def actor(
        request: Request,
        service: ServiceDep,
        credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
    ) -> Actor:
        address = request.client.host if request.client else ""
        found = await service.keyring.authenticate(credentials.credentials if credentials else "", address)
        request.scope["actor"] = found
        found.require(*roles)
        return found

    return actor


Anyone = Annotated[Actor, allow(*Role)]
Staff = Annotated[Actor, allow(*STAFF)]
Scorer = Annotated[Actor, allow(Role.SCORER)]
Modeller = Annotated[Actor, allow(Role.MODELLER)]
Approver = Annotated[Actor, allow(Role.APPROVER)]
Underwriter = Annotated[Actor, allow(Role.UNDERWRITER)]
Auditor = Annotated[Actor, allow(Role.AUDITOR)]
Admin = Annotated[Actor, allow(Role.ADMIN)]
