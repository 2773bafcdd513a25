"""Trading a finished detector's miss rate against its time a frame: the settings that may move, and their measuring."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from peddet.compute.threads import map_frames
from peddet.detection.classifier import Classifier
from peddet.detection.detector import Detector
from peddet.detection.model import Model
from peddet.detection.pipeline import HEIGHT_RANGE
from peddet.detection.segmentation.segmenter import CANDIDATE_RANGE
from peddet.errors import PeddetWarning
from peddet.evaluation.curve import Curve, Protocol, match
from peddet.evaluation.labelled import LabelledFrame
from peddet.search.measurements import Measured
from peddet.search.space import Range, Ranges, Values
from peddet.svm.solver import compress
from peddet.training.comparison import OperatingPoint, calibrate, every_size, scored_boxes
from peddet.training.mining import spread

FEWEST_CANDIDATES, FEWEST_CROPS, FEWEST_VECTORS = 4, 2, 20
OVERLAPS = (0.3, 0.8)
# The search starts from the model's own settings, and from all of them moved together by these shares of the way.
SHARES_TOWARDS_FASTEST = (0.0, 0.15, 0.3, 0.45, 0.6, 0.8)

MOST_FALSE_ALARMS = 2  # times the starting model's, up to which a threshold falls to find as many people as that does
TURN = 4  # frames that one model is timed on before the other, so that each mostly finds its weights in cache


@dataclass(frozen=True)
class _Setting:
    value: float  # the model's own
    range: Range
    fastest: float


@dataclass(frozen=True)
class _Halvings(Range):
    """Only the upper end and its halvings, as each number of vectors needs a compression of its own."""

    def value(self, gene: float) -> float:
        return int(self.high) >> round(np.log2(self.high / super().value(gene)))


def search_space(model: Model, seed: int) -> Ranges:
    settings = _settings(model)
    starts = [
        {name: one.value + share * (one.fastest - one.value) for name, one in settings.items()}
        for share in SHARES_TOWARDS_FASTEST
    ]
    # A larger least height loses people, and saves a learned segmenter next to no time.
    starts += [start | {"min_height": model.pipeline.min_height} for start in starts[1:]]
    return Ranges({name: one.range for name, one in settings.items()}, starts, seed)


def own_values(model: Model) -> Values:
    return {name: setting.value for name, setting in _settings(model).items()}


def vector_counts(model: Model) -> list[int]:
    """Every value that the setting `vectors` can take, from the model's own down."""
    counts = [max(1, *(len(one.svm.vectors) for one in (model.classifier, *model.pipeline.inherited_svms)))]
    while counts[-1] // 2 >= FEWEST_VECTORS:
        counts.append(counts[-1] // 2)
    return counts


def compressed(model: Model, vectors: int, features: np.ndarray) -> Model:
    """The model with each of its SVMs approximated by that many vectors, on candidates like `features`."""

    def smaller(classifier: Classifier) -> Classifier:
        # The SVM's own vectors stand in for the cameras that it learned from.
        rows = np.vstack([features, classifier.svm.vectors])
        return replace(classifier, svm=compress(classifier.svm, vectors, rows, np.random.default_rng(0)))

    pipeline = replace(model.pipeline, inherited_svms=tuple(map(smaller, model.pipeline.inherited_svms)))
    return replace(model, pipeline=pipeline, classifier=smaller(model.classifier))


def with_values(model: Model, values: Mapping[str, float]) -> Model:
    """The model with every setting but `vectors`, which is for `compressed`."""
    pipeline, segmenter = model.pipeline, model.pipeline.segmenter
    stored, arrays = segmenter.pack()
    pipeline = replace(
        pipeline,
        segmenter=segmenter.unpack(stored | {name: values[name] for name in segmenter.tunable}, arrays),
        min_height=values["min_height"],
        max_candidates=int(values["max_candidates"]),
        suppression=replace(pipeline.suppression, overlap=values["overlap"]),
    )
    if network := pipeline.crop_network:
        shortlist = replace(network.shortlist, fewest=int(values["crops"]))
        pipeline = replace(pipeline, crop_network=replace(network, shortlist=shortlist))
    return replace(model, pipeline=pipeline)


def _settings(model: Model) -> dict[str, _Setting]:
    pipeline = model.pipeline
    height, overlap = pipeline.min_height, pipeline.suppression.overlap
    settings = {"min_height": _between(height, min(2 * height, HEIGHT_RANGE[1]), height)}
    stored, _ = pipeline.segmenter.pack()
    for name, (fastest, most_thorough) in pipeline.segmenter.tunable.items():
        settings[name] = _between(stored[name], fastest, most_thorough)
    settings["max_candidates"] = _count(pipeline.max_candidates, FEWEST_CANDIDATES)
    if pipeline.crop_network:
        settings["crops"] = _count(pipeline.crop_network.shortlist.fewest, FEWEST_CROPS)
    counts = vector_counts(model)
    settings["vectors"] = _Setting(
        counts[0], _Halvings(counts[-1], counts[0], integer=True, logarithmic=True), counts[-1]
    )
    # Suppression costs no time, but the best overlap depends on the other settings.
    settings["overlap"] = replace(_between(overlap, *OVERLAPS), fastest=overlap)
    return settings


def _between(value: float, fastest: float, most_thorough: float) -> _Setting:
    ends = (value, fastest, most_thorough)
    return _Setting(value, Range(min(ends), max(ends)), fastest)


def _count(value: int, fewest: int) -> _Setting:
    fewest = min(fewest, value)
    most = min(value + value // 2, CANDIDATE_RANGE[1])
    return _Setting(value, Range(fewest, most, integer=True, logarithmic=True), fewest)


@dataclass(frozen=True, eq=False)
class Bench:
    """Measures variants of the starting model."""

    start: Model
    frames: Sequence[LabelledFrame]
    images: Sequence[np.ndarray]
    jobs: int

    @classmethod
    def of(cls, start: Model, frames: Sequence[LabelledFrame], jobs: int) -> "Bench":
        return cls(start, frames, map_frames(LabelledFrame.read, frames, jobs, "reading"), jobs)

    def features(self, frames: int) -> np.ndarray:
        """Of the starting model's candidates in that many frames."""
        return np.vstack([self.start.pipeline.run(image).features for image in spread(self.images, frames)])

    @cached_property
    def starting_point(self) -> OperatingPoint:
        (curve,) = self._curves(self.start, every_size(self.start))
        return OperatingPoint.of(_in_confidences(curve, self.start), self.start.threshold)

    def accuracy(self, model: Model) -> Measured:
        """The miss rate, and the calibration and threshold that suit the model's settings."""
        usual, curve = self._curves(model, Protocol(), every_size(self.start))
        calibrated, point = replace(model, calibration=calibrate(curve)), self.starting_point
        fitted = point.matched_by(calibrated, curve, MOST_FALSE_ALARMS * point.false_alarms)
        return {
            "log_average_miss_rate": 100 * usual.log_average_miss_rate(),
            "threshold": fitted.threshold,
            "calibration_slope": fitted.calibration.slope,
            "calibration_intercept": fitted.calibration.intercept,
        }

    def at_threshold(self, model: Model) -> Measured:
        """Over people of every size that the starting model searches for, so that giving up small ones shows."""
        (curve,) = self._curves(model, every_size(self.start))
        hits, false_alarms = _in_confidences(curve, model).counts_at(model.threshold)
        return {
            "missed": 100 * (1 - hits / curve.people),
            "fppi": false_alarms / curve.frames,
            "people_lost": max(self.starting_point.found - hits, 0),
            "height_lost": max(model.pipeline.min_height - self.start.pipeline.min_height, 0),
        }

    def _curves(self, model: Model, *protocols: Protocol) -> list[Curve]:
        found = map_frames(partial(scored_boxes, model), self.images, self.jobs, "detecting")
        pairs = list(zip(self.frames, found, strict=True))
        return [Curve.of([match(frame, *own, protocol) for frame, own in pairs]) for protocol in protocols]

    def start_ms(self, frames: int) -> float:
        """The starting model's mean time a frame, in the middle one of three passes."""
        images = spread(self.images, frames)
        detector = _warm(self.start, images[0])
        return 1000 * float(np.median([_cpu_seconds(detector, images) for _ in range(3)])) / len(images)

    def relative_time(self, model: Model, frames: int) -> float:
        """Its time over the starting model's. They take turns, so that a machine's changing speed cancels out."""
        images = spread(self.images, frames)
        own, reference = _warm(model, images[0]), _warm(self.start, images[0])
        turns = [images[first : first + TURN] for first in range(0, len(images), TURN)]
        # In opposite orders, so that neither finds frames in cache that the other has just read.
        seconds = [
            (_cpu_seconds(own, some), _cpu_seconds(reference, others))
            for some, others in zip(turns, reversed(turns), strict=True)
        ]
        own_seconds, reference_seconds = np.sum(seconds, axis=0)
        return float(own_seconds / max(reference_seconds, 1e-9))


def _in_confidences(curve: Curve, model: Model) -> Curve:
    return replace(curve, scores=model.calibration.confidence(curve.scores))


def _warm(model: Model, image: np.ndarray) -> Detector:
    detector = Detector(model)
    _cpu_seconds(detector, [image])
    return detector


def _cpu_seconds(detector: Detector, images: Sequence[np.ndarray]) -> float:
    """This thread's own, which leaves out the time that other programs take from it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PeddetWarning)  # they would be of a setting that is only being tried
        started = time.thread_time()
        for image in images:
            detector(image)
        return time.thread_time() - started
