import gc
import os

from tierline.collector import collect_seldom

pytest_plugins = ["tests.databases", "tests.serving"]

# A fit's idle threads would otherwise spin on the cores that other tests are using.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
collect_seldom()


def pytest_collection_finish():
    gc.freeze()
