"""Stops `detect` and `optimize` at random moments, and checks that nothing is lost: python tools/studies/kill_study.py

Half of the signals are SIGKILL. It works on the synthetic sample data, and needs a system with POSIX signals.
"""

import argparse
import csv
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

SAMPLES = Path(__file__).parents[2] / "sample_data"
SIGNALS = [signal.SIGKILL] * 3 + [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]
PEDDET = [sys.executable, "-m", "peddet"]

OUTPUTS = ("people.jsonl", "people.csv", "people.mp4")
DETECT = ["detect", str(SAMPLES / "synthetic-street.mp4"), "--threads=1", *(f"--output={name}" for name in OUTPUTS)]
SMALL_SEARCH = ["--pipeline=paper", "--preset=quick", "--rows=150", "--population=8", "--jobs=1"]
OPTIMIZE = ["optimize", str(SAMPLES / "labelled"), "--output=run", "--resume", *SMALL_SEARCH]


def run_to_end(arguments: list[str], folder: Path) -> float:
    """Returns the seconds that it took."""
    started = time.monotonic()
    finished = subprocess.run([*PEDDET, *arguments], cwd=folder, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"peddet {arguments[0]} failed: {finished.stderr}")
    return time.monotonic() - started


def stop_within(seconds: float, arguments: list[str], folder: Path, rng: random.Random) -> None:
    with subprocess.Popen([*PEDDET, *arguments], cwd=folder, stderr=subprocess.DEVNULL) as process:
        time.sleep(rng.uniform(0, seconds))
        process.send_signal(rng.choice(SIGNALS))


def contents(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in OUTPUTS if (folder / name).exists()}


def leftovers(folder: Path) -> Iterator[str]:
    for draft in (*folder.rglob(".*.part"), *folder.rglob(".*.lock")):
        yield f"{draft.name} outlived the next run"


def faults_of_detect(scratch: Path, kills: int, rng: random.Random) -> Iterator[str]:
    """Each output must be the earlier result or the whole new one."""
    run_to_end([*DETECT, "--confidence=0.99"], scratch)
    earlier = contents(scratch)
    seconds = run_to_end(DETECT, scratch)
    whole = contents(scratch)
    for _ in range(kills):
        for name, content in earlier.items():
            (scratch / name).write_bytes(content)
        stop_within(seconds, DETECT, scratch, rng)
        left = contents(scratch)
        for name in OUTPUTS:
            if left.get(name) not in (earlier[name], whole[name]):
                yield f"{name} was damaged or lost"
        run_to_end(DETECT, scratch)
        if contents(scratch) != whole:
            yield "the next run gave other results"
        yield from leftovers(scratch)


def front_of(run: Path) -> list[dict[str, str]]:
    with (run / "front.csv").open() as file:
        return [row | {"seconds": ""} for row in csv.DictReader(file)]


def faults_of_optimize(scratch: Path, kills: int, rng: random.Random) -> Iterator[str]:
    """New runs take turns with extensions of a finished one, whose model must survive. All must reach one front."""
    run, short_run, longer = scratch / "run", scratch / "short-run", [*OPTIMIZE, "--generations=6"]
    run_to_end([*OPTIMIZE, "--generations=2"], scratch)
    earlier_model = (run / "model.npz").read_bytes()
    run.rename(short_run)
    seconds, unbroken = run_to_end(longer, scratch), front_of(run)
    for kill in range(kills):
        shutil.rmtree(run)
        extending = kill % 2 == 1
        if extending:
            shutil.copytree(short_run, run)
        stop_within(seconds, longer, scratch, rng)
        run_to_end(longer, scratch)
        if extending and earlier_model not in [path.read_bytes() for path in run.glob("model*.npz")]:
            yield "the earlier model was lost"
        if front_of(run) != unbroken:
            yield "the front differs from that of an unbroken run"
        yield from leftovers(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="of each command")
    kills, rng, failed = parser.parse_args().kills, random.Random(0), False
    for command, faults_of in (("detect", faults_of_detect), ("optimize", faults_of_optimize)):
        with tempfile.TemporaryDirectory() as scratch:
            faults = list(faults_of(Path(scratch), kills, rng))
        print(f"{command}: {len(faults)} faults in {kills} stops", *faults, sep="\n  ", flush=True)
        failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main()
