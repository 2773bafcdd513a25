"""How near `peddet calibrate` comes on synthetic drives: python tools/studies/calibration_study.py"""

import tempfile
from pathlib import Path

import numpy as np

import peddet
from peddet.cli.console import table
from peddet.compute import threads
from peddet.runs.calibrate import Request, calibrate
from peddet.streaming.events import Tally
from peddet.training.synthetic import drives

MOUNTINGS = ((0.7, -1.5), (1.2, 0.0), (1.2, 2.0), (1.5, 1.0), (2.0, 3.0), (2.6, 5.0))  # metres, and degrees down
SIZE, FOCAL_LENGTH = (640, 512), 750
SECONDS, RATE = 30, 4  # of a synthetic drive, and its frames a second


def calibrated(source: Path, focal_length: float) -> peddet.Camera:
    with tempfile.TemporaryDirectory() as scratch:
        request = Request(Path(scratch, "car.toml"), None, focal_length, None, None)
        calibrate(peddet.Detector("accurate"), [str(source)], request, Tally())
        return peddet.Camera.load(request.output)


def on_a_synthetic_drive(seed: int, height: float, pitch: float) -> list[str]:
    camera = peddet.Camera(height=height, focal_length=FOCAL_LENGTH, pitch=pitch, size=SIZE)
    drive = drives.ordinary_drive(seed, camera, SECONDS)
    with tempfile.TemporaryDirectory() as scratch:
        frames = Path(scratch, "drive.npy")
        np.save(frames, [drive.image(time) for time in np.arange(0, SECONDS, 1 / RATE)])
        found = calibrated(frames, FOCAL_LENGTH)
    assert found.pitch is not None
    return [f"{height} m, {pitch} degrees", f"{found.pitch - pitch:+.2f}", f"{found.height / height - 1:+.1%}"]


def main() -> None:
    rows = [on_a_synthetic_drive(seed, *mounting) for seed, mounting in enumerate(MOUNTINGS, 100)]
    print(table([["synthetic camera", "error of the pitch, degrees", "of the height"], *rows]))


if __name__ == "__main__":
    with threads.limited():
        main()
