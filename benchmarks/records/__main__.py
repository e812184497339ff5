"""The record at a million decisions, on both databases.

    python -m benchmarks.records --data DIR

The first run fills the databases, which takes a few minutes and about 5 GB under benchmarks/.work. Look-ups and
pages are timed over HTTP against one real worker. The exit status is 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import combinations
from pathlib import Path
from typing import Any

import orjson

from benchmarks.records.ceiling import rows_per_second
from benchmarks.records.console import time_console
from benchmarks.records.filling import MODEL, applicants, filled
from benchmarks.records.monitoring import time_monitoring
from benchmarks.records.worker import TIERLINE, client_for, median_ms, repeating, scoring, serving
from tests.support.postgresql import Cluster
from tierline.runtime.progress_display import showing_progress
from tierline_app.access.keys import create_key
from tierline_app.access.permissions import Role, database_operator
from tierline_app.database.connection import Database
from tierline_app.ledger.reading import rows_at

SLOWEST_PAGE_MS = 50
SLOWEST_VERIFICATION = 50_000
PARTS = ("pages", "verify", "stalls", "monitoring", "console", "ceiling")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--databases", nargs="+", choices=("sqlite", "postgresql"), default=("sqlite", "postgresql"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    met = True
    for kind in options.databases:
        with showing_progress() as progress, filled(kind, options.data, options.rows, progress) as url:
            print(f"{kind}, {options.rows:,} decisions")
            with Database(url) as database:
                keys = {role: create_key(database, database_operator(), f"bench-{role}", role).key for role in Role}
                with database.read() as connection:
                    sample = orjson.loads(rows_at(connection, [100])[0].content)
            if "verify" in options.parts:
                met &= time_verification(url)
            if "pages" in options.parts:
                with serving(url) as address:
                    met &= time_pages(address, keys, sample["answer"])
            if "stalls" in options.parts:
                with serving(url) as address:
                    time_stalls(address, keys, applicants(options.data)[:5000])
            if "monitoring" in options.parts:
                met &= time_monitoring(url, options.data, options.rows, keys, progress)
            if "console" in options.parts:
                met &= time_console(url, keys, sample["answer"])
        if kind == "postgresql" and "ceiling" in options.parts:
            time_ceiling(sample)
    sys.exit(not met)


def time_verification(url: str) -> bool:
    started = time.perf_counter()
    environment = os.environ | {"TIERLINE_DATABASE_URL": url}
    # GNU time, because the peak memory of this process's own child would begin at this process's.
    command = ["time", "--format=%M", TIERLINE, "audit", "verify"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    rows = int(done.stdout.partition("Rows: ")[2].partition(".")[0].replace(",", ""))
    rate = rows / (time.perf_counter() - started)
    print(
        f"  tierline audit verify: {rate:,.0f} rows/s, start-up included; {int(done.stderr.split()[-1]) / 1024:.0f} MB"
    )
    return rate >= SLOWEST_VERIFICATION


def time_pages(address: str, keys: dict[Role, str], answer: dict[str, Any]) -> bool:
    spring = datetime.now(UTC) - timedelta(days=270)
    # Some of these match most rows, some a few, and together none.
    filters = {
        "model": MODEL,
        "version": 1,
        "tier": "high",
        "action": "refer",
        "holder": "pilot",
        "since": spring.date(),
        "until": (spring + timedelta(days=30)).date(),
    }
    mixes = [dict(mix) for size in range(len(filters) + 1) for mix in combinations(filters.items(), size)]
    mixes += [{"tier": "low", "action": "decline"}, {"model": "none"}, {"cursor": answer["decision_id"]}]
    jobs = {
        "one decision": [(f"/decisions/{answer['decision_id']}", {})],
        "by application id": [("/decisions", {"application_id": answer["application_id"]})],
        f"a page, worst of {len(mixes)} mixes of filters": [("/decisions", mix) for mix in mixes],
        "the referral queue": [("/referrals", {})],
        "the feed of reviews": [("/reviews", {}), ("/reviews", {"after": 500_000})],
    }
    with client_for(address, keys[Role.UNDERWRITER]) as client, client_for(address, keys[Role.SCORER]) as caller:
        worst = {name: max(median_ms(client, *request) for request in requests) for name, requests in jobs.items()}
        worst["the feed, for a caller with no reviews"] = median_ms(caller, "/reviews", {})
        for name, milliseconds in {**worst, "override rates, all time": median_ms(client, "/overrides", {})}.items():
            print(f"  {name}: {milliseconds:.1f} ms")
    return max(worst.values()) < SLOWEST_PAGE_MS


def time_stalls(address: str, keys: dict[Role, str], records: list[dict[str, Any]]) -> None:
    endpoint = scoring(address, keys[Role.SCORER])
    with client_for(address, keys[Role.AUDITOR]) as client:
        jobs: dict[str, Callable[[], object]] = {
            "nothing else": lambda: time.sleep(0.1),
            "pages, back to back": lambda: client.get("/decisions", params={"action": "decline"}).raise_for_status(),
            "a verification": lambda: client.post("/audit/verification", json={"reason": "Timing"}).raise_for_status(),
        }
        for name, job in jobs.items():
            with repeating(job):
                load = endpoint.load(records, connections=32, seconds=3)
            print(f"  /score beside {name}: {load.per_second:,.0f}/s, p99 {load.p99_ms:.1f} ms, {load.failed} failed")


def time_ceiling(payload: dict[str, Any]) -> None:
    with Cluster(durable=True) as cluster:
        Database(cluster.url()).close()
        for writers, group, rows in ((1, 16, 24_000), (2, 16, 24_000), (6, 16, 24_000), (6, 1, 3000)):
            rate = rows_per_second(cluster.url(), writers, group, rows, payload)
            print(f"  the chain's ceiling, {writers} writers with groups of {group}: {rate:,.0f} rows/s")


if __name__ == "__main__":
    main()
