"""The people of a labelled set in groups: by kind, and by how far away their feet meet the road."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from peddet import boxes
from peddet.datasets.labelled import LabelledFrame
from peddet.errors import warn
from peddet.evaluation.matching import Protocol
from peddet.road.camera import Camera, road_in_frame
from peddet.road.ground import Road
from peddet.text import folded

BAND_EDGES = (0, 10, 20, 30, 50, 80, math.inf)  # metres ahead
NO_DISTANCE = "no distance"  # their feet are at or above the horizon

Groups = dict[str, list[np.ndarray]]  # for each group's name, a mask of every frame's people who count


def by_kind(frames: Sequence[LabelledFrame], protocol: Protocol) -> Groups:
    """The largest group first, under the first spelling of its name."""
    spellings = {folded(kind): kind for frame in reversed(frames) for kind in reversed(frame.kinds)}
    kinds = [np.array([folded(kind) for kind in frame.kinds], str)[protocol.counts(frame.people)] for frame in frames]
    sizes = Counter(np.concatenate(kinds).tolist())
    return {spellings[kind]: [own == kind for own in kinds] for kind, _ in sizes.most_common()}


def by_distance(frames: Sequence[LabelledFrame], camera: Camera, camera_name: str, protocol: Protocol) -> Groups:
    """Warns if the camera does not fit the people."""
    distances, plausible = [], []
    for frame in frames:
        shape = frame.size[::-1] if frame.size else frame.read().shape
        road = road_in_frame(camera, shape, camera_name)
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
