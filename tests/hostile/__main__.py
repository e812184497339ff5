"""Seeded fuzzing of the API, the console, the loaders and model files. The exit status is 1 if anything crashes.

python -m tests.hostile api [--trials 100] [--seed 0] [--postgresql]
python -m tests.hostile console [--trials 100] [--seed 0] [--postgresql]
python -m tests.hostile loaders [--trials 2000] [--seed 0]
python -m tests.hostile models [--trials 200] [--seed 0]
"""

import argparse
import json
import os
import sys
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

TRIALS_PER_SERVICE = 10

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("target", choices=("api", "console", "loaders", "models"))
parser.add_argument("--trials", type=int, help="For each route, form, loader or format.")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--postgresql", action="store_true", help="On a throwaway cluster, in place of SQLite.")


def fuzz_api(options, folder):
    from tests.hostile.api import World, call_each_route, fuzz
    from tests.support.postgresql import Cluster
    from tests.support.serving import serving

    with ExitStack() as stack:
        url = stack.enter_context(Cluster()).url() if options.postgresql else f"sqlite:///{folder}/tierline.db"
        world = World(stack.enter_context(serving(url)))
        call_each_route(world)
        return fuzz(world, folder, options.trials or 100, options.seed, phases="examples,coverage,fuzzing")[0]


def fuzz_console(options, folder):
    import time_machine

    from tests.hostile.console import Fuzzer
    from tests.support.postgresql import Cluster
    from tests.support.serving import serving

    statuses, faults = defaultdict(Counter), []
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster()) if options.postgresql else None
        # Forms use up the states that they are for, so every few trials get a new service.
        for turn in range(-(-(options.trials or 100) // TRIALS_PER_SERVICE)):
            url = cluster.new_database() if cluster else f"sqlite:///{folder}/{turn}.db"
            with serving(url) as api, time_machine.travel(time.time()) as clock:
                fuzzer = Fuzzer(api, clock, f"{options.seed}/{turn}").run(TRIALS_PER_SERVICE)
            faults += fuzzer.faults
            for route, counts in fuzzer.statuses.items():
                statuses[route] += counts
    found = {route: dict(sorted(counts.items())) for route, counts in sorted(statuses.items())}
    sent = sum(counts.total() for counts in statuses.values())
    json.dump({"statuses": found, "sent": sent, "faults": faults}, sys.stdout, indent=1)
    return not faults


def fuzz_loaders(options, folder):
    # Numba reads these as it is imported. Kernels with bounds checks need a cache of their own.
    cache = Path(__file__).parents[2] / ".pytest_cache" / "d" / "kernels-with-bounds-checks"
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_OPT="0", NUMBA_CACHE_DIR=str(cache))
    warnings.filterwarnings("ignore", "Cannot cache compiled function")
    fuzz = import_module(f"tests.hostile.{options.target}").fuzz
    results = fuzz(folder, options.trials or {"loaders": 2000, "models": 200}[options.target], options.seed)
    json.dump(results, sys.stdout, indent=1)
    return not any(result["crashes"] for result in results.values())


if __name__ == "__main__":
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(
            not {"api": fuzz_api, "console": fuzz_console}.get(options.target, fuzz_loaders)(options, Path(scratch))
        )
