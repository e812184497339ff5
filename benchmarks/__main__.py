"""The figures of speed in docs/reference/measurements.md, by one command.

    python -m benchmarks --data DIR

It installs the peers under benchmarks/.work, and takes 20 to 30 minutes on an otherwise idle machine.
"""

import argparse
import subprocess
import sys

PARTS = {"serving": [], "engine": ["--others"], "files": [], "challengers": [], "interfaces": [], "imports": []}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", required=True, help="the folder with the public loan books")
    data = parser.parse_args().data
    for part, options in PARTS.items():
        print(f"\n## benchmarks.{part}", flush=True)
        if status := subprocess.call([sys.executable, "-m", f"benchmarks.{part}", "--data", data, *options]):
            sys.exit(status)


if __name__ == "__main__":
    main()
