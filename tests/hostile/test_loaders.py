import json
import subprocess
import sys


def test_what_is_damaged_is_refused_or_works_within_its_arrays(pytestconfig):
    command = [sys.executable, "-m", "tests.hostile", "loaders", "--trials", "120"]

    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr
    assert all(result["refused"] and result["worked"] for result in json.loads(run.stdout).values())
