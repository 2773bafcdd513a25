"""`peddet export`: build a model's graph, check it against the library, and write it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

import cv2
import numpy as np

from peddet import boxes, errors
from peddet.compute import threads
from peddet.compute.onnx_graph import OnnxGraph
from peddet.detection import storage
from peddet.detection.detections import Detections
from peddet.detection.detector import Detector
from peddet.errors import PeddetError, UsageError
from peddet.files import atomic
from peddet.training.synthetic.scenes import Scene

if TYPE_CHECKING:
    from peddet.deploy.onnx_file import Form

SIDE_RANGE = (32, 4096)  # px
CHECKED_FRAMES = 24
# Rounding may put a box in the place of its neighbour, which makes one missing and one extra. On real frames, 0.4% of
# a plain graph's boxes differ, and 3% of a portable one's. A graph that differs by more than both limits is wrong.
STATIC_CANDIDATES = 24  # unless the user says: a static graph pays for each of them in every frame
TOLERATED_BOXES = 2
TOLERATED_SHARE = {"plain": 0.02, "portable": 0.08, "yolo": 0.08}


SAME_BOX_IOU = 0.85

Run = Callable[[np.ndarray], np.ndarray]  # a graph in some runtime, from its input to its output


def graph_detections(run: Run, image: np.ndarray) -> Detections:
    rows = run(image.astype(np.float32)[None, None])
    rows = rows[rows.any(axis=1)]
    return Detections(rows[:, :4], rows[:, 4])


def yolo_detections(run: Run, image: np.ndarray) -> Detections:
    """Of a graph in ultralytics' layout, for an 8-bit image."""
    rows = run(np.tile(image / np.float32(255), (1, 3, 1, 1)))[0].T
    rows = rows[rows.any(axis=1)]
    centres, halves = rows[:, :2], rows[:, 2:4] / 2
    return Detections(np.hstack([centres - halves, centres + halves]), rows[:, 4])


@dataclass(frozen=True)
class Agreement:
    expected: int  # boxes that the library gives
    matched: int  # of those, the ones that the graph gives too
    extra: int  # boxes that only the graph gives

    @classmethod
    def of(cls, library: Iterable[Detections], graph: Iterable[Detections]) -> "Agreement":
        expected = matched = extra = 0
        for wanted, given in zip(library, graph, strict=True):
            same = boxes.iou(wanted.xyxy, given.xyxy) >= SAME_BOX_IOU
            expected += len(wanted)
            matched += np.count_nonzero(same.any(axis=1))
            extra += np.count_nonzero(~same.any(axis=0))
        return cls(expected, int(matched), int(extra))

    @property
    def differing(self) -> int:
        return self.expected - self.matched + self.extra


@dataclass(frozen=True)
class Exported:
    signature: str  # the graph's input and output, in words
    most_people: int  # in one frame
    terms: str
    agreement: Agreement
    graph_seconds: float  # a frame, on one thread
    library_seconds: float


def detector_for(name: str, form: "Form", max_candidates: int | None = None) -> Detector:
    """The detector that a graph of this form stands for."""
    if max_candidates is None and form != "plain":
        max_candidates = min(storage.load_model(name).pipeline.max_candidates, STATIC_CANDIDATES)
    return Detector(name, max_candidates=max_candidates)


def export(
    name: str, width: int, height: int, output: Path, form: "Form" = "plain", max_candidates: int | None = None
) -> Exported:
    errors.require("export", "onnx", subject="export")
    from peddet.deploy import onnx_file  # only now is the extra known to be installed
    from peddet.deploy.operators import NotExportable

    if output.suffix.lower() != ".onnx":
        raise UsageError(output, "is not named as an ONNX file", "give it the ending .onnx")
    detector = detector_for(name, form, max_candidates)
    model = detector.model
    atomic.check_outputs([output], [storage.locate(name)])
    _check_size(width, height, model.pipeline.min_height_in(height))
    try:
        graph = OnnxGraph(onnx_file.content(model, width, height, form))
    except NotExportable as reason:
        remedy = "run it from Python" if form == "plain" else "export it without --portable and --yolo"
        raise PeddetError(name, str(reason), f"{remedy}, or export another model") from None

    images = [_synthetic_frame(seed, width, height) for seed in range(CHECKED_FRAMES)]
    detect = yolo_detections if form == "yolo" else graph_detections
    with threads.limited():
        expected, library_seconds = _timed(detector, images)
        given, graph_seconds = _timed(partial(detect, graph.run), images)
    agreement = Agreement.of(expected, given)
    if agreement.differing > max(TOLERATED_BOXES, TOLERATED_SHARE[form] * agreement.expected):
        counts = f"gives {agreement.matched} of the library's {agreement.expected} boxes and {agreement.extra} others"
        remedy = "try the onnx and onnxruntime that constraints.txt names"
        raise PeddetError(output, f"not written, as the graph {counts}", remedy)

    atomic.write(output, graph.content)
    terms = model.pipeline.provenance.terms_in_words
    signature, most_people = onnx_file.signature(graph.content), onnx_file.most_people(model, form)
    return Exported(signature, most_people, terms, agreement, graph_seconds, library_seconds)


def _check_size(width: int, height: int, min_height: float) -> None:
    least, most = SIDE_RANGE
    if min(width, height) < least or max(width, height) > most:
        cause = f"{width}x{height} has a side outside the limits of {least} to {most} px"
        raise UsageError("--size", cause, "scale the frames, and give that size")
    if height < min_height or width < min_height / 2:
        cause = f"{width}x{height} has no room for the model's smallest people, of {min_height:g} px"
        raise UsageError("--size", cause, "enlarge the frames, and give that size")


def _synthetic_frame(seed: int, width: int, height: int) -> np.ndarray:
    """A scene that is enlarged to fill the frame, or cut to it around a person, so that there are boxes to compare."""
    scene = Scene(seed)
    image, (people, _) = scene.image(0), scene.labels(0)
    scale = max(width / image.shape[1], height / image.shape[0], 1)
    image = cv2.resize(image, None, fx=scale, fy=scale)
    size = np.array([width, height])
    centre = scale * boxes.centres(people)[0] if len(people) else size / 2
    left, top = (centre - size / 2).clip(0, image.shape[::-1] - size).astype(int)
    return image[top : top + height, left : left + width]


def _timed(detect: Callable[[np.ndarray], Detections], images: Sequence[np.ndarray]) -> tuple[list[Detections], float]:
    """What was found, and the median time, which leaves out the first call's loading and compiling."""
    found, seconds = [], []
    for image in images:
        start = perf_counter()
        found.append(detect(image))
        seconds.append(perf_counter() - start)
    return found, float(np.median(seconds))
