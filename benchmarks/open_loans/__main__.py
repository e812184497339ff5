"""Measure the models that learn from open loans.

    python -m benchmarks.open_loans --data DIR [--part NAME]...

`truth` and `speed` need Lending Club's 2007–2011 book, `speed` needs wrk, and `peers` installs scikit-survival and
lifelines under benchmarks/.work.
"""

import argparse
from pathlib import Path

from benchmarks.open_loans import alerts, peers, speed, truth

PARTS = {"truth": truth.main, "alerts": alerts.main, "peers": peers.main, "speed": speed.main}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder with the public loan books")
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    options = parser.parse_args()
    for part in options.part or PARTS:
        print(f"\n## {part}\n", flush=True)
        PARTS[part](options.data.resolve())


if __name__ == "__main__":
    main()
