"""Bring frames of any depth and gain to one scale.

What lies far outside the scene's range is repaired first: fill values, telemetry, dead pixels, and hot or cold objects.

All of it works on a sample of the frame, a grid of about 160x128 values. It compares differences with
differences, so the frame's unit does not matter.
"""

import math
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from peddet.compute.jit import compiled

RIM = np.ones((5, 5), np.uint8)  # the samples around an outlier hold its blur, and count as part of it
MOST_OUTSIDE = 0.9  # of the frame: with more outliers than this, there is no telling what the scene is
MARGIN = 0.05  # of a side: how far in rows or columns of telemetry may reach
TELEMETRY = 3.0  # how many times the bulk's range beyond it most values of such a line lie
FILL_SHARES = (0.03, 0.7)  # of the frame. Less is found as an object, and more is a plain background.
FILL_GAP = 0.2  # between a fill value and the scene, as a share of the scene's range
OBJECT_SHARE = 0.08  # of the frame. What is larger, such as the sky, belongs to the scene.
RIMMED_SHARE = 0.35  # the same with the rims

# These three are in ranges of the scene, counted from its other end.
GAP = 1.4  # a gap is a stretch without values from the scene's end to here
FAR_OUT = 2.2
HIGH_PEAK = 4.5
MOST_STEPS = 32  # in the search for gaps
SPECK = 10  # samples: fewer lie outside the percentiles that tone uses

UPRIGHT = 1.2  # how many times longer a person's sides are than their top and bottom
EVEN = 0.9  # an object whose mean reaches this share of its peak is too evenly warm for a person
CORE = 0.6  # of an object's peak: what is lower may be the blur of its edge
WARMEST_PERSON = 8.0  # in ranges of the rest of the scene
LEAST_DETAIL = 16.0  # a scene's range, in differences between neighbours. Noise alone has about 10.

# Steps of the golden ratio fall in line with no width of frame.
SCATTERED = np.arange(500) * (math.sqrt(5) - 1) / 2 % 1


def scene_mask(sample: np.ndarray) -> np.ndarray | None:
    """Which values of a float32 sample show the scene, or None if all do."""
    if min(sample.shape) < 16:
        return None
    outside = None
    for find in (_cold_fill, _hot_fill, _telemetry, _hot_objects, _cold_objects):
        found = find(sample)
        if found is not None:
            outside = found if outside is None else outside | found
            if outside.mean() > MOST_OUTSIDE:
                return None
            sample = np.where(outside, _quantiles(sample[~outside], 0.5)[0], sample)
    return None if outside is None else ~outside


def _cold_fill(sample: np.ndarray) -> np.ndarray | None:
    """A large area that holds exactly the lowest value, well apart from all others."""
    fill = sample.min()
    filled = sample == fill
    if not FILL_SHARES[0] < np.count_nonzero(filled) / filled.size < FILL_SHARES[1]:
        return None
    filled = _with_rim(filled)
    rest = sample[~filled]
    if not rest.size:
        return None
    low, high = _quantiles(rest, 0.005, 0.9)
    return filled if low - fill > FILL_GAP * (high - low) > 0 else None


def _hot_fill(sample: np.ndarray) -> np.ndarray | None:
    filled = _cold_fill(-sample)
    # A smaller area may be a person who saturates the sensor, which the search for objects considers.
    return filled if filled is not None and filled.mean() > OBJECT_SHARE else None


def _telemetry(sample: np.ndarray) -> np.ndarray | None:
    """Rows and columns at the border whose values are mostly far from the bulk of the frame."""
    low, high = _quantiles(sample, 0.1, 0.9)
    reach = TELEMETRY * (high - low)
    far = (sample < low - reach) | (sample > high + reach)
    if high == low or np.count_nonzero(far) < min(far.shape) / 2:
        return None
    rows, columns = _edge_lines(far), _edge_lines(far.T)
    if not rows.any() and not columns.any():
        return None
    return _with_rim(rows[:, None] | columns)


def _edge_lines(far: np.ndarray) -> np.ndarray:
    """Which rows are mostly far, unless such rows reach further in, as those of a sky or a bonnet do."""
    marked = far.view(np.uint8).sum(axis=1, dtype=np.uint16) > far.shape[1] / 2
    margin = round(MARGIN * len(marked))
    return np.zeros_like(marked) if marked[margin:-margin].any() else marked


def _hot_objects(sample: np.ndarray) -> np.ndarray | None:
    base, bulk = _quantiles(sample, 0.1, 1 - OBJECT_SHARE)
    return _objects(sample - base, bulk - base, may_be_people=True)


def _cold_objects(sample: np.ndarray) -> np.ndarray | None:
    (bulk,) = _quantiles(sample, OBJECT_SHARE)
    top = float(sample.max())
    return _objects(top - sample, top - bulk, may_be_people=False)


def _objects(levels: np.ndarray, bulk: float, may_be_people: bool) -> np.ndarray | None:
    """What lies beyond a gap in the levels, which count from the scene's other end."""
    if bulk <= 0 or levels.max() <= GAP * bulk:
        return None
    nearby = cv2.dilate(levels, RIM)
    for end, next_end in pairwise([*_ends(levels, nearby, bulk), math.inf]):
        beyond = nearby > GAP * end
        if np.count_nonzero(beyond) > RIMMED_SHARE * beyond.size or not _stands_apart(levels, nearby, end):
            continue
        tier = beyond & (nearby <= GAP * next_end)
        if may_be_people and _is_person(levels, tier, ~beyond, end):
            continue
        return beyond
    return None


def _ends(levels: np.ndarray, nearby: np.ndarray, bulk: float) -> list[float]:
    """The levels with a gap above them, lowest first. `nearby` is the highest level around each sample.

    The scene grows from its bulk by every sample whose surroundings are within reach, until none is.
    """
    ends: list[float] = []
    end, peak = bulk, float(levels.max())
    for _ in range(MOST_STEPS):
        if peak <= GAP * end:
            break
        within = nearby <= GAP * end
        reached = cv2.minMaxLoc(levels, within.view(np.uint8))[1]
        if reached > end:
            end = reached
        else:
            if reached == end or not ends:  # any other level is only part of the way up an edge
                ends.append(end)
            end = float(nearby[~within].min())
    return ends


def _stands_apart(levels: np.ndarray, nearby: np.ndarray, end: float) -> bool:
    """Faces and lamps leave small gaps in ordinary frames. An object is further out than they, or is even."""
    beyond = nearby > GAP * end
    outer = levels[beyond & (levels > end)]
    if outer.max() > HIGH_PEAK * end or np.count_nonzero(outer > FAR_OUT * end) > SPECK:
        return True
    return len(outer) > SPECK and _is_even(outer)


def _is_person(levels: np.ndarray, region: np.ndarray, background: np.ndarray, end: float) -> bool:
    """Whether what stands out in a region is upright, and either warm as people are or all there is to see."""
    body = region & (levels > end)
    sides = np.count_nonzero(body[:, 1:] != body[:, :-1])
    tops = np.count_nonzero(body[1:] != body[:-1])
    if sides <= UPRIGHT * tops or np.count_nonzero(body) <= SPECK:
        return False
    if end < LEAST_DETAIL * (abs(np.diff(levels)) * background[:, 1:]).mean():
        return True
    peak = levels[body].max()
    return bool(peak < WARMEST_PERSON * end and not _is_even(levels[body & (levels > CORE * peak)]))


def _is_even(levels: np.ndarray) -> bool:
    return bool(levels.mean() > EVEN * levels.max())


def _with_rim(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), RIM).astype(bool)


def _quantiles(values: np.ndarray, *shares: float) -> list[float]:
    """Roughly, from a few hundred of the values."""
    ranked = values.take(_scattered_places(values.size))
    ranked.sort()
    return [float(ranked[round(share * (len(ranked) - 1))]) for share in shares]


@lru_cache(maxsize=8)
def _scattered_places(count: int) -> np.ndarray:
    return (SCATTERED * count).astype(np.intp)


SAMPLE_SIZE = 20_000
OUTLIER = 0.5  # how far from its neighbours' median a pixel is a defect, as a share of the frame's range
# How far beyond the scene a hot or cold area is let stand, in ranges of the scene.
HEADROOM = 0.25
SPECK_HEADROOM = 4.0  # the same for what is so small that the sample misses it
LARGEST = 1e30  # sums of such values still fit in float32


def repaired(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mended frame as uint8, uint16, int16 or float32, and a float32 sample of the scene's own values.

    In raw counts a stuck pixel, an exhaust or a fill value can lie a hundred times further out than the
    hottest person. Single pixels take their neighbours' median, and areas are clipped.
    """
    missing = None
    if frame.dtype.kind == "f":
        frame, missing = _finite(frame)
    frame = np.ascontiguousarray(frame, frame.dtype.type)
    smooth = cv2.medianBlur(frame, 3)
    low, high = cv2.minMaxLoc(smooth)[:2]
    sample = _sample(smooth)
    scene = scene_mask(sample)
    floor, ceiling = _bounds(sample, scene)
    if floor < ceiling and (low < floor or high > ceiling):
        low, high = max(low, floor), min(high, ceiling)
        frame, smooth = (image.clip(frame.dtype.type(low), frame.dtype.type(high)) for image in (frame, smooth))
    frame = _without_defects(frame, smooth, OUTLIER * (high - low), missing)
    return frame, _sample(frame).ravel() if scene is None else _sample(frame)[scene]


def _sample(frame: np.ndarray) -> np.ndarray:
    step = max(1, math.isqrt(frame.size // SAMPLE_SIZE))
    return frame[::step, ::step].astype(np.float32)


def _bounds(sample: np.ndarray, scene: np.ndarray | None) -> tuple[float, float]:
    low, high = cv2.minMaxLoc(sample, None if scene is None else scene.view(np.uint8))[:2]
    room = (SPECK_HEADROOM if scene is None else HEADROOM) * (high - low)
    return low - room, high + room


def _without_defects(frame: np.ndarray, smooth: np.ndarray, limit: float, missing: np.ndarray | None) -> np.ndarray:
    limit = frame.dtype.type(limit)
    if missing is None and cv2.norm(frame, smooth, cv2.NORM_INF) <= limit:
        return frame
    wrong = cv2.absdiff(frame, smooth) > limit
    return np.where(wrong if missing is None else wrong | missing, smooth, frame)


def _finite(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The frame as float32 of a workable size, and where it held NaN or infinity."""
    if frame.dtype == np.float32 and frame.min() > -LARGEST and frame.max() < LARGEST:
        return frame, None
    missing = ~np.isfinite(frame)
    if missing.any():
        frame = np.where(missing, 0 if missing.all() else np.percentile(frame[~missing], 50, method="lower"), frame)
    with np.errstate(over="ignore"):
        # By a typical value and not the largest, beside which the scene could vanish in float32.
        frame = (frame.astype(np.float64) / _typical_size(frame)).clip(-LARGEST, LARGEST)
    return frame.astype(np.float32), missing if missing.any() else None


def _typical_size(frame: np.ndarray) -> float:
    """A power of two, since dividing by one is exact."""
    sizes = abs(frame.ravel()[:: max(1, frame.size // 997)])
    sizes = sizes[sizes > 0]
    if not sizes.size:
        return 1.0
    return math.ldexp(0.5, math.frexp(np.percentile(sizes, 25, method="lower"))[1])


# People are a tiny, hot share of the pixels, so the upper percentile sits close to the top.
PERCENTILES = (0.5, 99.95)
# No clipping to [0, 1]; this bound only keeps a wild pixel from overflowing the sums that follow.
LIMIT = 1000.0


def normalise(frame: np.ndarray) -> np.ndarray:
    """A new float32 image with the scene's two percentiles at 0 and 1. A constant frame gives zeros."""
    frame, sample = repaired(frame)
    first, last = (round(share / 100 * (sample.size - 1)) for share in PERCENTILES)
    low, high = _ranked(sample, first), -_ranked(-sample, sample.size - 1 - last)
    if high == low:
        low, high = float(frame.min()), float(frame.max())
    if high == low:
        return np.zeros(frame.shape, np.float32)
    if frame.dtype.kind != "f":
        return _scaled(frame.ravel(), np.float32(low), np.float32(1 / (high - low))).reshape(frame.shape)
    image = frame - np.float32(low)
    with np.errstate(over="ignore"):
        image /= np.float32(high - low)
    return image.clip(-LIMIT, LIMIT, out=image)


@compiled
def _scaled(counts: np.ndarray, low: np.float32, gain: np.float32) -> np.ndarray:
    """In one pass over the frame, where numpy takes three."""
    values = np.empty(len(counts), np.float32)
    for k in range(len(counts)):
        values[k] = (np.float32(counts[k]) - low) * gain
    return values


def _ranked(sample: np.ndarray, rank: int) -> float:
    """`np.sort(sample)[rank]` for a small rank, without moving the bulk of the sample."""
    groups = min(4 * (rank + 1), len(sample))
    least = sample[: len(sample) // groups * groups].reshape(-1, groups).min(axis=0)
    bound = np.partition(least, rank)[rank]  # at least rank + 1 values do not exceed it
    below = sample[sample < bound]
    return float(np.partition(below, rank)[rank] if len(below) > rank else bound)
