"""Exported graphs beside the library: python tools/studies/graph_agreement.py LABELS [MODEL...] [--portable]

Boxes are compared at the model's threshold. A miss rate needs the boxes under it too, so each frame size gets a
graph whose threshold is zero.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from runtimes import RUNTIMES

from peddet import Detections, Detector
from peddet.cli.console import table
from peddet.compute import threads
from peddet.deploy import onnx_file
from peddet.detection import storage
from peddet.evaluation import coco
from peddet.evaluation.curve import Curve, Protocol, match
from peddet.evaluation.labelled import LabelledFrame
from peddet.runs.export import SAME_BOX_IOU, Agreement, Run, detector_for, graph_detections

HEADER = ["", "", "library's boxes", f"% given at IoU {SAME_BOX_IOU}", "others", "library's miss rate", "graph's"]


# Where a fault lies in a frame, and how far above its lowest value, in ranges of the frame.
FAULTS: dict[str, tuple[Any, int]] = {
    "stuck-pixels": (np.s_[5::41, 3::37], 50),
    "dead-column": (np.s_[:, 100], -10),
    "hot-object": (np.s_[-30:-10, 10:30], 50),
    "hot-rows": (np.s_[-2:], 50),
    "cold-border": (np.s_[:, :24], -10),
}


def spoiled(image: np.ndarray, fault: str | None) -> np.ndarray:
    if fault is None:
        return image
    region, ranges = FAULTS[fault]
    frame = image.astype(np.float32)
    frame[region] = frame.min() + ranges * np.ptp(frame)
    return frame


def compared(
    name: str, frames: Sequence[LabelledFrame], form: onnx_file.Form, runtimes: Sequence[str], fault: str | None
) -> Iterator[list[str]]:
    model = storage.load_model(name)
    unlimited = replace(detector_for(name, form).model, threshold=0.0)

    @cache
    def content(height: int, width: int) -> bytes:
        return onnx_file.content(unlimited, width, height, form)

    @lru_cache(maxsize=1)
    def loaded(runtime: str, shape: tuple[int, ...]) -> Run:
        return RUNTIMES[runtime](content(*shape))

    def reported(every: Sequence[Detections]) -> list[Detections]:
        return [found[found.confidence >= model.threshold] for found in every]

    def miss_rate(every: Sequence[Detections]) -> str:
        pairs = zip(frames, every, strict=True)
        matches = [match(frame, found.xyxy, found.confidence, Protocol()) for frame, found in pairs]
        return f"{100 * Curve.of(matches).log_average_miss_rate():.2f}"

    images = [spoiled(frame.read(), fault) for frame in frames]
    library = list(map(Detector(unlimited), images))
    for runtime in runtimes:
        graph = [graph_detections(loaded(runtime, image.shape), image) for image in images]
        agreement = Agreement.of(reported(library), reported(graph))
        share = f"{100 * agreement.matched / max(agreement.expected, 1):.1f}"
        yield [name, runtime, str(agreement.expected), share, str(agreement.extra), *map(miss_rate, (library, graph))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="a COCO file, such as test.json")
    parser.add_argument("models", nargs="*", metavar="MODEL", help="names or files. Default: all that have the graph")
    parser.add_argument("--portable", nargs="*", choices=RUNTIMES, help="the portable graph, in these runtimes or all")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth frame")
    parser.add_argument("--fault", choices=FAULTS, help="add this to every frame")
    given = parser.parse_args()
    frames = sorted(coco.read_labels(given.labels).frames[:: given.every], key=lambda frame: frame.size or (0, 0))
    rows = [HEADER]
    with threads.limited():
        if given.portable is None:
            for name in given.models or storage.SHIPPED:
                rows += compared(name, frames, "plain", ["onnxruntime"], given.fault)
        else:
            for name in given.models or ["accurate"]:
                rows += compared(name, frames, "portable", given.portable or list(RUNTIMES), given.fault)
    print(table(rows))


if __name__ == "__main__":
    main()
