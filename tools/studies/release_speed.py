"""A frame's time beside that of an earlier release: python tools/studies/release_speed.py DATA CHECKOUT

Each runs its own code and its own `accurate` on one thread, in a process of its own. They take turns.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from peddet.cli.console import table
from peddet.evaluation import coco
from peddet.training.mining import spread

sys.path.append(str(Path(__file__).parents[1]))
from benchmark import FRAMES, TURN, cluttered_frames

ROUNDS = 7
# For each line that it reads, it prints the processor seconds of the turn that starts at that frame.
TIMER = f"""
import sys, time, cv2, numpy, peddet
cv2.setNumThreads(1)
detector, images = peddet.Detector("accurate"), list(numpy.load(sys.argv[1]).values())
for line in sys.stdin:
    start = time.process_time()
    for image in images[int(line):][:{TURN}]:
        detector(image)
    print(time.process_time() - start, flush=True)
"""


def milliseconds(checkouts: list[Path], images: list[np.ndarray]) -> np.ndarray:
    """(rounds, checkouts) a frame. A first round, which compiles, is left out."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "images.npz"), *images)
        timers = [
            subprocess.Popen(
                [sys.executable, "-c", TIMER, Path(folder, "images.npz")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=checkout,  # from which Python imports first
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
            for checkout in checkouts
        ]
        seconds = np.zeros((1 + ROUNDS, len(timers)))
        for totals in seconds:
            for first in range(0, len(images), TURN):
                for place, timer in enumerate(timers):
                    assert timer.stdin and timer.stdout
                    print(first, file=timer.stdin, flush=True)
                    totals[place] += float(timer.stdout.readline())
        for timer in timers:
            timer.communicate()
    return 1000 * seconds[1:] / len(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds thermal/ and tuning/")
    parser.add_argument("checkout", type=Path)
    given = parser.parse_args()
    sets = {"cluttered, 640x512": cluttered_frames(given.data / "thermal")}
    for name in ("tuning/streets.json", "thermal/test.json"):
        sets[name] = [frame.read() for frame in spread(coco.read_labels(given.data / name).frames, FRAMES)]
    rows = [["frames", "ms then", "ms now", "ratio"]]
    for name, images in sets.items():
        then, now = milliseconds([given.checkout, Path(__file__).parents[2]], images).T
        rows.append([name, *(f"{np.median(values):.2f}" for values in (then, now, now / then))])
    print(table(rows))


if __name__ == "__main__":
    main()
