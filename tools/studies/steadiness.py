"""How a frame's time varies with its content and size, on one thread: python tools/studies/steadiness.py DATA"""

import argparse
import sys
from pathlib import Path

import cv2
import numpy as np

from peddet import Detector
from peddet.cli.console import table
from peddet.compute import threads
from peddet.detection import storage

sys.path.append(str(Path(__file__).parents[1]))
from benchmark import SIZE, cluttered_frames, timed

SIZES = ((160, 120), (320, 256), (640, 512), (1280, 720), (1280, 1024), (1920, 1080))
ROUNDS = 10


def patterns() -> dict[str, np.ndarray]:
    y, x = np.indices(SIZE[::-1])
    shown = {"noise": np.random.default_rng(0).random(x.shape)}
    shown |= {f"stripes of {width}": x // width % 2 for width in (1, 2, 4, 8, 16)}
    shown |= {"slanted stripes": (x + y) // 8 % 2, "chequers": (x // 8 + y // 24) % 2}
    return {name: (255 * image).astype(np.uint8) for name, image in shown.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of train.json")
    real = cluttered_frames(parser.parse_args().data)
    cases = {"real": real} | {name: [image] * 5 for name, image in patterns().items()}
    cases |= {
        f"{width}x{height}": [cv2.resize(image, (width, height)) for image in real[:5]] for width, height in SIZES
    }
    columns = []
    for name in storage.SHIPPED:
        detector = Detector(name)
        detector.warmup()
        rounds = [{case: timed(detector, images) for case, images in cases.items()} for _ in range(ROUNDS)]
        seconds = {case: np.concatenate([times[case] for times in rounds]) for case in cases}
        usual = np.median(seconds["real"])
        column = {"median ms": 1e3 * usual, "99th percentile / median": np.percentile(seconds["real"], 99) / usual}
        column |= {f"{case} / median": np.median(seconds[case]) / usual for case in patterns()}
        column |= {f"{w}x{h}: ns a pixel": 1e9 * np.median(seconds[f"{w}x{h}"]) / (w * h) for w, h in SIZES}
        columns.append(column)
    print(table([["", *storage.SHIPPED], *([row, *(f"{c[row]:.2f}" for c in columns)] for row in columns[0])]))


if __name__ == "__main__":
    with threads.limited():
        main()
