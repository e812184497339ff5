import gc
import os
import time

import pytest
import time_machine
from hypothesis import HealthCheck, settings

from tierline.runtime.tuning import tune_gc

pytest_plugins = ["tests.support.databases", "tests.support.serving"]

# A fit's idle threads would otherwise spin on the cores that other tests are using.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
tune_gc()
# Under a stricter umask PostgreSQL's user could not read its files, and the tests of private files could not fail.
os.umask(0o022)
# No property test may depend on the machine's speed or on an earlier run.
settings.register_profile(
    "tierline", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("tierline")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def clock():
    """`clock.shift(timedelta)` and `clock.move_to(moment)` set this process's wall clock, and not its monotonic one."""
    with time_machine.travel(time.time()) as traveller:
        yield traveller


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in ("faults", "hostile") or {"cluster", "spare"} & set(
            getattr(item, "fixturenames", ())
        ):
            item.add_marker("stress")


def pytest_collection_finish():
    gc.freeze()
