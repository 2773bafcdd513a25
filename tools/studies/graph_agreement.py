"""Exported graphs beside the library, on labelled frames: python tools/studies/graph_agreement.py LABELS [MODEL...]

Boxes are compared at the model's threshold. A miss rate needs the boxes under it too, so each frame size gets a
graph whose threshold is zero.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from peddet import Detections, Detector
from peddet.cli.console import table
from peddet.compute import threads
from peddet.compute.onnx_graph import OnnxGraph
from peddet.datasets import coco
from peddet.datasets.labelled import LabelledFrame
from peddet.deploy import onnx_file
from peddet.deploy.agreement import SAME_BOX_IOU, Agreement, graph_detections
from peddet.detection import storage
from peddet.evaluation.curve import Curve
from peddet.evaluation.matching import Protocol, match

HEADER = ["", "library's boxes", f"% that the graph gives at IoU {SAME_BOX_IOU}", "its others", "miss rate", "graph's"]


def compared(name: str, frames: Sequence[LabelledFrame]) -> list[str]:
    model = storage.load_model(name)
    unlimited = replace(model, threshold=0.0)
    detector = Detector(unlimited)

    @cache
    def graph_for(height: int, width: int) -> OnnxGraph:
        return OnnxGraph(onnx_file.content(unlimited, width, height))

    def reported(every: Sequence[Detections]) -> list[Detections]:
        return [found[found.confidence >= model.threshold] for found in every]

    def miss_rate(every: Sequence[Detections]) -> str:
        pairs = zip(frames, every, strict=True)
        matches = [match(frame, found.xyxy, found.confidence, Protocol()) for frame, found in pairs]
        return f"{100 * Curve.of(matches).log_average_miss_rate():.2f}"

    library, graph = [], []
    for frame in frames:
        image = frame.read()
        library.append(detector(image))
        graph.append(graph_detections(graph_for(*image.shape), image))
    agreement = Agreement.of(reported(library), reported(graph))
    share = f"{100 * agreement.matched / max(agreement.expected, 1):.1f}"
    return [name, str(agreement.expected), share, str(agreement.extra), miss_rate(library), miss_rate(graph)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="a COCO file, such as test.json")
    parser.add_argument("models", nargs="*", default=storage.SHIPPED, metavar="MODEL", help="names or files")
    given = parser.parse_args()
    frames = coco.read_labels(given.labels).frames
    with threads.limited():
        print(table([HEADER, *(compared(name, frames) for name in given.models)]))


if __name__ == "__main__":
    main()
