"""What one shadow costs the champion, and how long a counteroffer takes, with the reference model on one worker.

python -m benchmarks.challengers --data DIR [--seconds N]
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from benchmarks.serving.load import Endpoint
from benchmarks.serving.models import trained
from benchmarks.serving.servers import Installation, scratch
from tierline.bundle.archive import read_bundle

CONNECTIONS = 32
_ROUNDS = 3
_APPLICANTS_ASKING = 1500
_OFFERS = "\n[counteroffer.LIMIT_BAL]\nstep = 1000\nminimum = 1000\nmaximum = 1000000\n"
_SHADOW = "/models/benchmark/versions/2/shadow"


@contextmanager
def serving(bundle: Path) -> Iterator[tuple[Endpoint, httpx.Client]]:
    """The scoring route, and a modeller's client. Version 1 is live, and version 2 is the same again."""
    with scratch() as folder:
        installation = Installation(folder)
        (folder / "policy.toml").write_text(read_bundle(bundle).policy + _OFFERS)
        headers = {"Authorization": f"Bearer {installation.key('modeller')}"}
        with (
            installation.serving(),
            httpx.Client(base_url=installation.url, headers=headers, trust_env=False, timeout=60) as modeller,
        ):
            installation.go_live(bundle, "--policy", "policy.toml")
            installation.run("models", "register", bundle, "--name", "benchmark", role="modeller")
            yield installation.endpoint(), modeller


def time_shadow(endpoint: Endpoint, modeller: httpx.Client, applicants: list[dict[str, Any]], seconds: int) -> None:
    endpoint.load(applicants, CONNECTIONS, 1)
    costs = []
    for _ in range(_ROUNDS):
        alone = endpoint.load(applicants, CONNECTIONS, seconds)
        earlier = modeller.get(_SHADOW).json()["compared"]
        modeller.post(_SHADOW, json={"reason": "To be timed"}).raise_for_status()
        shadowed = endpoint.load(applicants, CONNECTIONS, seconds)
        ended, kept_up = time.monotonic(), modeller.get(_SHADOW).json()["compared"] - earlier
        while modeller.get(_SHADOW).json()["rows_behind"]:
            time.sleep(0.2)
        modeller.post(f"{_SHADOW}/end", json={"reason": "Timed"}).raise_for_status()
        if alone.failed or shadowed.failed:
            sys.exit("Some requests failed, so the figures mean nothing.")
        costs.append(1 - shadowed.per_second / alone.per_second)
        print(
            f"{alone.per_second:,.0f} requests/s alone, {shadowed.per_second:,.0f} with a shadow, which scored "
            f"{kept_up / seconds:,.0f} a second and had caught up {time.monotonic() - ended:.1f} s later"
        )
    print(f"One shadow costs {statistics.median(costs):.0%} of throughput (the median of {_ROUNDS} rounds)")


def time_counteroffers(endpoint: Endpoint, applicants: list[dict[str, Any]]) -> None:
    times: dict[str, list[float]] = {"an offer": [], "none": []}
    with httpx.Client(headers={"Authorization": f"Bearer {endpoint.key}"}, trust_env=False) as client:
        for applicant in applicants[:_APPLICANTS_ASKING]:
            reply = client.post(endpoint.url, json={"applicant": applicant, "counteroffer": True}).raise_for_status()
            if offer := reply.json().get("counteroffer"):
                times["none" if offer == "none" else "an offer"].append(reply.elapsed.total_seconds() * 1000)
    for result, found in times.items():
        if found:
            print(
                f"A decision with a counteroffer from 1,000 amounts, ending in {result}: "
                f"median {statistics.median(found):.1f} ms, worst {max(found):.1f} ms ({len(found)} applicants)"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seconds", type=int, default=5)
    options = parser.parse_args()
    model = trained("reference", options.data)
    applicants = json.loads((model / "applicants.json").read_text())
    with serving(model / "model.tierline") as (endpoint, modeller):
        time_counteroffers(endpoint, applicants)
        time_shadow(endpoint, modeller, applicants, options.seconds)


if __name__ == "__main__":
    main()
