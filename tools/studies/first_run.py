"""The README's command with an empty cache: python tools/studies/first_run.py OTHER_CHECKOUT

It takes turns with `detect --model accurate` in another checkout of peddet, such as that of a release.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from peddet.cli.console import table

HERE = Path(__file__).parents[2]


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def first_run(checkout: Path, *options: str) -> tuple[float, float]:
    """The seconds that it took on the clock, and on all cores together."""
    command = [sys.executable, "-m", "peddet", "detect", str(checkout / "sample_data"), *options]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": str(checkout), "NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
        start, used = perf_counter(), processor_seconds()
        subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
        return perf_counter() - start, processor_seconds() - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    rounds = [(*first_run(HERE), *first_run(given.other.resolve(), "--model", "accurate")) for _ in range(given.rounds)]
    clock, processor, other_clock, other_processor = map(statistics.median, zip(*rounds, strict=True))
    rows = [("clock", clock, other_clock), ("processor", processor, other_processor)]
    cells = [[name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.0%}"] for name, ours, theirs in rows]
    print(table([["median seconds", "this checkout", "the other", "share"], *cells]))


if __name__ == "__main__":
    main()
