"""A detector's figures on a labelled set: overall, and by data set, sequence, height, distance, kind and shape."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from peddet import boxes
from peddet.detection.detections import WIDEST_UPRIGHT
from peddet.errors import PeddetError, warn
from peddet.evaluation.curve import Curve, Matches, Protocol, loosely_found, match, reached
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.files.text import folded
from peddet.road.camera import Camera, road_in_frame
from peddet.road.ground import Road

BAND_EDGES = (0, 10, 20, 30, 50, 80, math.inf)  # metres ahead
NO_DISTANCE = "no distance"  # their feet are at or above the horizon

CUT_WITHIN = 2  # px of a border
COCO_IOUS, COCO_MOST_BOXES = np.linspace(0.5, 0.95, 10), 100

Groups = dict[str, list[np.ndarray]]  # for each group's name, a mask of every frame's people who count


def groups_by_kind(frames: Sequence[LabelledFrame], protocol: Protocol) -> Groups:
    """The largest group first, under the first spelling of its name."""
    spellings = {folded(kind): kind for frame in reversed(frames) for kind in reversed(frame.kinds)}
    kinds = [np.array([folded(kind) for kind in frame.kinds], str)[protocol.counts(frame.people)] for frame in frames]
    sizes = Counter(np.concatenate(kinds).tolist())
    return {spellings[kind]: [own == kind for own in kinds] for kind, _ in sizes.most_common()}


def groups_by_shape(frames: Sequence[LabelledFrame], protocol: Protocol) -> Groups:
    groups: Groups = {"upright": [], "wide": [], "cut": []}
    for frame in frames:
        people = frame.people[protocol.counts(frame.people)]
        margins = np.hstack([people[:, :2], _shape(frame)[::-1] - people[:, 2:]])
        cut = np.asarray((margins <= CUT_WITHIN).any(axis=1))
        wide = ~cut & (boxes.widths(people) > WIDEST_UPRIGHT * boxes.heights(people))
        groups["upright"].append(~cut & ~wide)
        groups["wide"].append(wide)
        groups["cut"].append(cut)
    return groups


def _shape(frame: LabelledFrame) -> tuple[int, ...]:
    return frame.size[::-1] if frame.size else frame.read().shape


def groups_by_distance(frames: Sequence[LabelledFrame], camera: Camera, camera_name: str, protocol: Protocol) -> Groups:
    """Warns if the camera does not fit the people."""
    distances, plausible = [], []
    for frame in frames:
        road = road_in_frame(camera, _shape(frame), camera_name)
        people, _ = protocol.truth(frame)
        distances.append(road.locate(boxes.centres(people)[:, 0], people[:, 3])[0])
        plausible.append(_could_stand(road, people))

    could_stand = np.concatenate(plausible)
    if could_stand.mean() < 0.5:
        count = f"{(~could_stand).sum():,} of the {len(could_stand):,} labelled people"
        warn(camera_name, f"{count} could not stand on its road, so distances are doubtful; check its height and pitch")

    masks = {}
    for near, far in pairwise(BAND_EDGES):
        name = f"{near}-{far} m" if far < math.inf else f"{near}+ m"
        masks[name] = [(near <= ahead) & (ahead < far) for ahead in distances]
    if np.isnan(np.concatenate(distances)).any():
        masks[NO_DISTANCE] = [np.isnan(ahead) for ahead in distances]
    return masks


def _could_stand(road: Road, people: np.ndarray) -> np.ndarray:
    if not len(people):
        return np.zeros(0, bool)
    least, most = road.standing_heights(people[:, 3]).T
    return (least <= boxes.heights(people)) & (boxes.heights(people) <= most)


HEIGHT_BANDS = (30, 50, 80)

Figures = dict[str, Any]  # miss rates are in percent, the other figures in shares of 1, and None where undefined


@dataclass(frozen=True, eq=False)
class FrameDetections:
    """What a detector made of one labelled frame."""

    frame: LabelledFrame
    boxes: np.ndarray
    scores: np.ndarray
    candidates: np.ndarray | None = None
    digest: bytes = b""  # of the pixels, if they were read


def require_people(labels: LabelledSet, protocol: Protocol, remedy: str) -> None:
    if not any(len(protocol.truth(frame)[0]) for frame in labels.frames):
        tall = f" of {protocol.min_height:g} px or taller" if labels.people else ""
        raise PeddetError(labels.path, f"labels no people{tall}", remedy)


def matches_of(frames: Sequence[FrameDetections], protocol: Protocol) -> list[Matches]:
    return [match(one.frame, one.boxes, one.scores, protocol) for one in frames]


def curve_of(frames: Sequence[FrameDetections], protocol: Protocol) -> Curve:
    return Curve.of(matches_of(frames, protocol))


def summarise(frames: Sequence[FrameDetections], protocol: Protocol, threshold: float | None = None) -> Figures:
    by_dataset = by_name(frames, [one.frame.dataset for one in frames], protocol, threshold)
    return {
        **_figures_of_frames(frames, protocol, threshold),
        "coco": coco_figures(frames),
        "by_dataset": {name: by_dataset[name] for name in sorted(by_dataset) if name},
        "by_height": {
            name: _figures_of_frames(frames, band, threshold) for name, band in _height_bands(protocol).items()
        },
    }


def coco_figures(frames: Sequence[FrameDetections]) -> Figures:
    """Average precision as COCO scores it: boxes as they are, people of all sizes, and a frame's best 100 boxes."""
    if not any(len(one.frame.people) for one in frames):
        return {"ap50": None, "ap50_95": None}
    best = []
    for one in frames:
        order = np.argsort(-one.scores, kind="stable")[:COCO_MOST_BOXES]
        best.append(FrameDetections(one.frame, one.boxes[order], one.scores[order]))
    precisions = [curve_of(best, Protocol(0, aspect=None, iou=iou)).average_precision() for iou in COCO_IOUS]
    return {"ap50": precisions[0], "ap50_95": float(np.mean(precisions))}


def by_name(
    frames: Sequence[FrameDetections], names: Sequence[str], protocol: Protocol, threshold: float | None
) -> dict[str, Figures]:
    """The figures of each group of frames that share a name, as if it were the whole set."""
    groups = defaultdict(list)
    for name, one in zip(names, frames, strict=True):
        groups[name].append(one)
    return {name: _figures_of_frames(group, protocol, threshold) for name, group in groups.items()}


def by_people(
    frames: Sequence[FrameDetections],
    groups: Mapping[str, Sequence[np.ndarray]],
    protocol: Protocol,
    threshold: float | None,
) -> dict[str, Figures]:
    """The figures of groups of people, each given as a mask for every frame.

    All false alarms count against each group, so that the groups are compared at the same thresholds.
    """
    matches, in_reach = matches_of(frames, protocol), _in_reach(frames, protocol)
    figures = {}
    for name, masks in groups.items():
        curve = Curve.of([frame.only_of(mask) for frame, mask in zip(matches, masks, strict=True)])
        figures[name] = _figures(curve, None if in_reach is None else in_reach[np.concatenate(masks)], threshold)
    return figures


def by_shape(frames: Sequence[FrameDetections], protocol: Protocol, threshold: float | None) -> dict[str, Figures]:
    """As `by_people`, with boxes as they are, since one width for all would hide what is asked for."""
    groups = groups_by_shape([one.frame for one in frames], protocol)
    return by_people(frames, groups, replace(protocol, aspect=None), threshold)


def by_kind(
    frames: Sequence[FrameDetections],
    kinds: Mapping[str, Sequence[np.ndarray]],
    protocol: Protocol,
    threshold: float | None,
) -> dict[str, Figures]:
    """As `by_people`, with the percentage that is found at the threshold by a rule that suits wide labels."""
    figures = by_people(frames, kinds, protocol, threshold)
    if threshold is None:
        return figures
    found = []
    for one in frames:
        reported = one.scores >= threshold
        found += loosely_found(one.frame, one.boxes[reported], one.scores[reported], protocol).tolist()
    for kind, masks in kinds.items():
        figures[kind]["at_threshold"]["loosely_found"] = 100 * float(np.mean(found, where=np.concatenate(masks)))
    return figures


def _height_bands(protocol: Protocol) -> dict[str, Protocol]:
    edges = [protocol.min_height, *(edge for edge in HEIGHT_BANDS if edge > protocol.min_height), math.inf]
    bands = {}
    for low, high in pairwise(edges):
        name = f"{low:g}-{high:g} px" if high < math.inf else f"{low:g}+ px"
        bands[name] = replace(protocol, min_height=low, max_height=high)
    return bands


def at_threshold(curve: Curve, threshold: float) -> Figures:
    hits, false_alarms = curve.counts_at(threshold)
    miss_rate = 100 * (1 - hits / curve.people) if curve.people else None
    return {"confidence": threshold, "fppi": false_alarms / curve.frames, "miss_rate": miss_rate}


def _in_reach(frames: Sequence[FrameDetections], protocol: Protocol) -> np.ndarray | None:
    """For each person, whether segmentation proposed them. None for stored detections."""
    parts = [reached(one.frame, one.candidates, protocol) for one in frames if one.candidates is not None]
    return np.concatenate(parts) if parts else None


def _figures_of_frames(frames: Sequence[FrameDetections], protocol: Protocol, threshold: float | None) -> Figures:
    return _figures(curve_of(frames, protocol), _in_reach(frames, protocol), threshold)


def _figures(curve: Curve, in_reach: np.ndarray | None, threshold: float | None) -> Figures:
    return {
        "frames": curve.frames,
        "people": curve.people,
        "log_average_miss_rate": 100 * curve.log_average_miss_rate() if curve.people else None,
        "ap50": curve.average_precision() if curve.people else None,
        "miss_rate_at_0.1_fppi": 100 * curve.miss_rate_at(0.1) if curve.people else None,
        "candidate_recall": float(in_reach.mean()) if curve.people and in_reach is not None else None,
        "at_threshold": None if threshold is None else at_threshold(curve, threshold),
    }
