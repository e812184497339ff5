"""Every route against every role. A new route fails here until it has a line in `ACCESS`."""

import re

from fastapi.routing import iter_route_contexts

from app.keys.roles import Role
from app.scoring.routes import described
from tests.serving import ONLY_SQLITE

OPEN = None
ANYONE = "scorer modeller approver underwriter auditor admin"
STAFF = "modeller approver underwriter auditor admin"
REVIEWERS = "modeller approver auditor"
VERSION = "/models/{name}/versions/{number}"

ACCESS = {
    "GET /healthz": OPEN,
    "GET /readyz": OPEN,
    "GET /docs": OPEN,
    "GET /docs/oauth2-redirect": OPEN,
    "GET /openapi.json": OPEN,
    "GET /metrics": ANYONE,
    "POST /score": "scorer",
    "POST /score/batch": "scorer",
    "GET /keys": "admin auditor",
    "POST /keys": "admin",
    "POST /keys/{key_id}/rotation": "admin",
    "POST /keys/{key_id}/revocation": "admin",
    "GET /models": STAFF,
    "POST /models": "modeller",
    "GET /models/{name}": STAFF,
    "GET /models/{name}/schema": ANYONE,
    "GET /models/{name}/example": ANYONE,
    "POST /models/{name}/versions": "modeller",
    "POST /models/{name}/rollback": "approver",
    "POST /models/{name}/stop": "approver admin",
    "POST /models/{name}/resumption": "approver",
    f"GET {VERSION}": STAFF,
    f"GET {VERSION}/schema": ANYONE,
    f"GET {VERSION}/example": ANYONE,
    f"GET {VERSION}/report": STAFF,
    f"POST {VERSION}/approval": "approver",
    f"POST {VERSION}/rejection": "approver",
    f"POST {VERSION}/promotion": "approver",
    f"POST {VERSION}/retirement": "approver",
    f"POST {VERSION}/review-date": "approver",
    f"POST {VERSION}/shadow": "modeller approver",
    f"POST {VERSION}/shadow/end": "modeller approver",
    f"GET {VERSION}/shadow": REVIEWERS,
    f"GET {VERSION}/preview": REVIEWERS,
    f"POST {VERSION}/what-if": STAFF,
    "GET /decisions": ANYONE,
    "GET /decisions/{decision_id}": ANYONE,
    "GET /decisions/{decision_id}/statement": ANYONE,
    "POST /decisions/{decision_id}/reviews": "underwriter",
    "POST /decisions/{decision_id}/replay": "modeller approver auditor admin",
    "POST /decisions/{decision_id}/export": "auditor admin",
    "POST /replays": "modeller approver auditor admin",
    "GET /referrals": STAFF,
    "GET /reviews": ANYONE,
    "GET /overrides": STAFF,
    "GET /audit/acts": "auditor admin",
    "POST /audit/checkpoints": "auditor admin",
    "POST /audit/verification": "auditor admin",
    "POST /audit/export": "auditor admin",
    "POST /outcomes": "modeller admin",
    "GET /decisions/{decision_id}/outcomes": STAFF,
    "GET /models/{name}/monitoring": STAFF,
    "POST /models/{name}/book": "modeller auditor",
    "GET /retention": "auditor admin",
    "POST /retention/purge": "admin",
    "POST /erasures": "admin",
    "GET /holds": "auditor admin",
    "POST /holds": "auditor admin",
    "POST /holds/{hold_id}/release": "admin",
}


@ONLY_SQLITE
def test_every_route_has_an_entry(api):
    routes = iter_route_contexts([*api.application.routes, *described.routes])

    served = {f"{method} {route.path}" for route in routes for method in route.methods or () if method != "HEAD"}

    assert served == set(ACCESS)


@ONLY_SQLITE
def test_each_route_admits_its_roles_and_no_other(api):
    wrong = []
    for route, allowed in ACCESS.items():
        method, path = re.sub(r"\{\w+\}", "1", route).split()
        # No route takes this body, so a role that is let in changes nothing.
        body = {"json": []} if method != "GET" else {}
        for role in (None, *Role):
            status = api.request(role, method, path, **body).status_code
            if allowed is OPEN or (role and role in allowed.split()):
                right = status not in (401, 403, 500)
            else:
                right = status == (403 if role else 401)
            if not right:
                wrong.append(f"{route} answered {status} to {role}")

    assert wrong == []
