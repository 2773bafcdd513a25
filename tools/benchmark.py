"""peddet beside its peers, in one interleaved run: python tools/benchmark.py DATA --peers PYTHON

PYTHON is that of an environment made from tools/peers/requirements.txt. The first run exports the YOLOs and
trains dlib's detector into runs/peers. peddet's own environment needs the extra `export`.
"""

import argparse
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np
from peers.client import HOGS, YOLOS, Peers, written

from peddet import Detector
from peddet.boxes import Suppression
from peddet.cli.console import table
from peddet.compute import threads
from peddet.compute.onnx_graph import OnnxGraph
from peddet.deploy import onnx_file
from peddet.detection import storage
from peddet.detection.features import tone
from peddet.evaluation import coco
from peddet.evaluation.curve import Curve, Protocol, match
from peddet.evaluation.labelled import LabelledFrame
from peddet.runs.export import graph_detections

SIZE = (640, 512)
FRAMES = 60
TURN = 10  # frames, before the next detector has its turn


def cluttered_frames(data: Path) -> list[np.ndarray]:
    """Of the frames in `train` that are 640 px wide, those with the most gradient."""
    frames = [frame for frame in coco.read_labels(data / "train.json").frames if frame.size and frame.size[0] == 640]
    images = [cv2.resize(frame.read(), SIZE) for frame in frames[::3]]
    return sorted(images, key=lambda image: -abs(np.diff(tone.normalise(image))).mean())[:FRAMES]


def timed(detect: Callable[[np.ndarray], object], images: Sequence[np.ndarray]) -> list[float]:
    seconds = []
    for image in images:
        start = perf_counter()
        detect(image)
        seconds.append(perf_counter() - start)
    return seconds


def race(peers: Peers, rivals: Sequence[str], images: list[np.ndarray], rounds: int) -> dict[str, list[float]]:
    files = written("cluttered", images)
    detectors: dict[str, Callable[[np.ndarray], object]] = {name: Detector(name) for name in storage.SHIPPED}
    for name in storage.SHIPPED:
        graph = OnnxGraph(onnx_file.content(storage.load_model(name), *SIZE))
        detectors[f"{name}, exported, on one thread"] = partial(graph_detections, graph.run)
    for detect in detectors.values():
        detect(images[0])
    for peer in rivals:
        peers.run(peer, files[:1])
    seconds: dict[str, list[float]] = {name: [] for name in (*detectors, *rivals)}
    for first in [*range(0, len(images), TURN)] * rounds:
        for name, times in seconds.items():
            turn = slice(first, first + (1 if name in HOGS else TURN))  # those take as long as all the rest
            if name in detectors:
                times += timed(detectors[name], images[turn])
            else:
                times += [taken for taken, _ in peers.run(name, files[turn])]
    return seconds


def miss_rate(peers: Peers, peer: str, frames: Sequence[LabelledFrame]) -> float:
    matches = []
    for frame, (_, rows) in zip(frames, peers.run(peer, written("scored", (f.read() for f in frames))), strict=True):
        matches.append(match(frame, *Suppression().apply(rows[:, :4], rows[:, 4]), Protocol()))
    return 100 * Curve.of(matches).log_average_miss_rate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of train.json and the other splits")
    parser.add_argument("--peers", type=Path, required=True, metavar="PYTHON")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="how often each frame is timed")
    parser.add_argument("--no-hog", action="store_true", help="time only the YOLOs beside peddet, which needs no dlib")
    parser.add_argument("--score", nargs="*", default=[], metavar="SPLIT", help="also the HOGs' miss rates on these")
    given = parser.parse_args()
    train = coco.read_labels(given.data / "train.json").frames
    with closing(Peers(given.peers, given.threads, train)) as peers, threads.limited(given.threads):
        rivals = YOLOS if given.no_hog else (*YOLOS, *HOGS)
        times = race(peers, rivals, cluttered_frames(given.data), given.rounds)
        medians = {name: np.median(seconds) for name, seconds in times.items()}
        yolo = min(medians[name] for name in YOLOS)
        rows = [[name, f"{1e3 * median:.2f}", f"{yolo / median:.2f}"] for name, median in medians.items()]
        print(table([["640x512", "median ms", "times as fast as the faster YOLO"], *rows]), flush=True)
        for split in given.score:
            frames = coco.read_labels(given.data / f"{split}.json").frames
            for peer in HOGS:
                print(f"{peer} on {split}: log-average miss rate {miss_rate(peers, peer, frames):.1f}%", flush=True)


if __name__ == "__main__":
    main()
