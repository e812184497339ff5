import gc
import os

import pytest

from tierline.collector import collect_seldom

pytest_plugins = ["tests.databases", "tests.serving"]

# A fit's idle threads would otherwise spin on the cores that other tests are using.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
collect_seldom()


@pytest.fixture
def anyio_backend():
    return "asyncio"


def pytest_collection_finish():
    gc.freeze()
