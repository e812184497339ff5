from app.audit.verify import verify
from tests.hostile.api import fuzz
from tests.serving import ONLY_SQLITE


@ONLY_SQLITE
def test_no_request_gets_a_500_or_an_answer_outside_the_schema(api, tmp_path):
    paths = api.get(None, "/openapi.json").json()["paths"]

    passed, statuses = fuzz(api, tmp_path, examples=3, seed=0, phases="fuzzing")

    assert passed
    succeeded = {route for route, seen in statuses.items() if min(seen) < 300}
    assert succeeded == {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert verify(api.database).problem is None
