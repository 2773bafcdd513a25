"""Models and stored detections, side by side on one labelled set."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from peddet.compute.threads import in_order, map_frames
from peddet.detection.detections import Detections
from peddet.detection.detector import Detector
from peddet.detection.model import Model
from peddet.errors import warn
from peddet.evaluation import curve, labelled, results
from peddet.evaluation.curve import Protocol
from peddet.evaluation.labelled import LabelledFrame, LabelledSet, picture_digest, short_digests
from peddet.evaluation.summary import (
    Figures,
    FrameDetections,
    Groups,
    by_kind,
    by_name,
    by_people,
    by_shape,
    matches_of,
    summarise,
)
from peddet.streaming.scene import Scene


@dataclass(frozen=True, eq=False)
class DetectorOutput:
    """What one detector found in a labelled set."""

    name: str
    frames: Sequence[FrameDetections]
    model: Model | None = None  # None for stored detections
    used_scene: bool = False

    @property
    def threshold(self) -> float | None:
        return self.model.threshold if self.model else None


def detect_frames(model: Model, frames: Sequence[LabelledFrame], jobs: int, title: str) -> list[FrameDetections]:
    """Every box that a Detector gives at any confidence."""
    detector = Detector(model, confidence=0)

    def detect(frame: LabelledFrame) -> FrameDetections:
        image = frame.read()
        found, candidates = detector.with_candidates(image)
        return FrameDetections(frame, found.xyxy, found.confidence, candidates, picture_digest(image))

    return map_frames(detect, frames, jobs, title)


def detect_sequences(model: Model, truth: LabelledSet, jobs: int, title: str) -> list[FrameDetections]:
    """`detect_frames`, with each sequence's scene learned in the order of its file names, as a stream would."""
    detector, named = Detector(model, confidence=0), labelled.named_sequences(truth).frames
    order = labelled.sequences_in_time(named)

    def detect(place: int) -> tuple[Detections, np.ndarray, bytes]:
        image = named[place].read()
        return *detector.with_candidates(image), picture_digest(image)

    scenes: dict[tuple[str, str], Scene] = defaultdict(lambda: Scene(model.threshold))
    results = {}
    progress = tqdm(order, title, unit="frame", leave=False, disable=None)
    for place, (found, candidates, digest) in zip(order, in_order(detect, progress, jobs), strict=True):
        found = scenes[named[place].recording].see(found)
        results[place] = FrameDetections(truth.frames[place], found.xyxy, found.confidence, candidates, digest)
    return [results[place] for place in range(len(named))]


def from_file(path: Path, truth: LabelledSet, person_class: int | None) -> DetectorOutput:
    found = results.read(path, truth, person_class)
    frames = [FrameDetections(frame, *rows) for frame, rows in zip(truth.frames, found, strict=True)]
    return DetectorOutput(str(path), frames)


def from_model(name: str, model: Model, truth: LabelledSet, jobs: int = 1, scene: bool = False) -> DetectorOutput:
    truth.check_images()
    if scene and not model.scene_weight:
        warn(name, "has no weight for the scene, so --scene changes nothing")
    frames = detect_sequences(model, truth, jobs, name) if scene else detect_frames(model, truth.frames, jobs, name)
    if familiar := trained_on(model, frames):
        warn(name, f"was trained on {familiar:,} of these {len(frames):,} frames, so its scores are too good")
    return DetectorOutput(name, frames, model, scene)


def trained_on(model: Model, frames: Sequence[FrameDetections]) -> int:
    """How many of the frames the model or its ancestors learned from."""
    return int(np.isin(short_digests(frame.digest for frame in frames), model.pipeline.provenance.seen).sum())


def compare(
    outputs: Sequence[DetectorOutput],
    truth: LabelledSet,
    protocol: Protocol,
    *,
    by: str | None = None,
    distance_bands: Groups | None = None,
    kinds: Groups | None = None,
) -> list[Figures]:
    """Each one's figures, and from the second on the difference to the first."""
    named = labelled.named_sequences(truth).frames
    scored = []
    for one in outputs:
        figures = {"name": one.name, **summarise(one.frames, protocol, one.threshold), "difference": None}
        if by == "shape":
            figures["by_shape"] = by_shape(one.frames, protocol, one.threshold)
        if by == "sequence":
            figures["by_sequence"] = by_name(one.frames, _sequence_names(named), protocol, one.threshold)
        if distance_bands:
            figures["by_distance"] = by_people(one.frames, distance_bands, protocol, one.threshold)
        if kinds:
            figures["by_kind"] = by_kind(one.frames, kinds, protocol, one.threshold)
        scored.append(figures)

    recordings = [frame.recording for frame in named]
    matches = [matches_of(one.frames, protocol) for one in outputs]
    for figures, own in zip(scored[1:], matches[1:], strict=True):
        change = figures["log_average_miss_rate"] - scored[0]["log_average_miss_rate"]
        figures["difference"] = {
            "log_average_miss_rate": change,
            "interval": curve.paired_interval(matches[0], own, recordings),
        }
    return scored


def _sequence_names(frames: Sequence[LabelledFrame]) -> list[str]:
    """Each frame's sequence as it is first spelled, after its data set if two sets use that name."""
    first = {frame.recording: frame for frame in reversed(frames)}
    uses = Counter(sequence for _, sequence in first)
    names = {}
    for (dataset, sequence), frame in first.items():
        names[dataset, sequence] = f"{frame.dataset}/{frame.sequence}" if uses[sequence] > 1 else frame.sequence
    return [names[frame.recording] for frame in frames]
