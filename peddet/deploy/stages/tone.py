"""Bring frames of any unit and gain to one scale, once their defects and far hotter or colder areas are mended.

Where the library's functions give None, these give a mask with nothing in it. Each finder takes the sample and
its `_ranked` values, which are sorted anew only when it changes.
"""

import math
from collections.abc import Callable

import numpy as np

from peddet.deploy.operators import dilated, highest, indices_where, neighbours, take
from peddet.deploy.tracing import Tensor, either, op, portable, repeat, traced
from peddet.detection.features import tone
from peddet.detection.features.tone import (
    GAP,
    HEADROOM,
    LARGEST,
    LIMIT,
    OBJECT_SHARE,
    OUTLIER,
    PERCENTILES,
    SAMPLE_SIZE,
    SCATTERED,
    SPECK,
    SPECK_HEADROOM,
    WARMEST_PERSON,
)

BEYOND_ALL = 1e37  # added to the values that a minimum must not see, which is quicker than selecting the others


def outside_mask(sample: Tensor) -> Tensor:
    """Which values of the sample do not show the scene."""
    outside = traced(np.zeros(sample.shape, bool))
    if min(sample.shape) < 16:
        return outside
    ranked = _ranked(sample)
    for find in (_cold_fill, _hot_fill, _telemetry, _hot_objects, _cold_objects):
        sample, ranked, outside = _without(find(sample, ranked), sample, ranked, outside)
    return outside & (outside.mean() <= tone.MOST_OUTSIDE)


def _without(found: Tensor, sample: Tensor, ranked: Tensor, outside: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The last three, once what was found is outside too and has a typical value in the sample."""

    def filled() -> tuple[Tensor, Tensor, Tensor]:
        joined = outside | found
        (median,) = _quantiles(_ranked_outside(sample, joined), 0.5)
        rest = np.where(joined, median, sample)
        return rest, _ranked(rest), joined

    return either(found.any(), filled, lambda: (sample, ranked, outside))


def _only_if(condition: Tensor, find: Callable[[], Tensor], shape: tuple[int, ...]) -> Tensor:
    return either(condition, find, lambda: np.zeros(shape, bool))


def _cold_fill(sample: Tensor, ranked: Tensor) -> Tensor:
    return _fill(sample, least_share=0)


def _hot_fill(sample: Tensor, ranked: Tensor) -> Tensor:
    return _fill(-sample, least_share=tone.OBJECT_SHARE)


def _fill(sample: Tensor, least_share: float) -> Tensor:
    """The area of the lowest value with its rim, if that is well apart from the rest and covers the least share."""
    fill = sample.min()
    filled = sample <= fill
    share = filled.mean()

    def if_apart() -> Tensor:
        rimmed = _with_rim(filled)
        low, high = _quantiles(_ranked_outside(sample, rimmed), 0.005, 0.9)
        apart = (low - fill > tone.FILL_GAP * (high - low)) & (high > low)
        return rimmed & (apart & (rimmed.mean() > least_share))

    return _only_if((tone.FILL_SHARES[0] < share) & (share < tone.FILL_SHARES[1]), if_apart, sample.shape)


def _telemetry(sample: Tensor, ranked: Tensor) -> Tensor:
    low, high = _quantiles(ranked, 0.1, 0.9)
    reach = tone.TELEMETRY * (high - low)
    far = ((sample < low - reach) | (sample > high + reach)).astype(np.float32)

    def edge_lines() -> Tensor:
        return _with_rim(_edge_lines(far.mean(axis=1))[:, None] | _edge_lines(far.mean(axis=0)))

    return _only_if((high > low) & (far.sum() >= min(far.shape) / 2), edge_lines, sample.shape)


def _edge_lines(far_shares: Tensor) -> Tensor:
    marked = far_shares > 0.5
    margin = round(tone.MARGIN * len(marked))
    return marked & ~marked[margin:-margin].any()


def _hot_objects(sample: Tensor, ranked: Tensor) -> Tensor:
    base, bulk = _quantiles(ranked, 0.1, 1 - tone.OBJECT_SHARE)
    return _objects(sample - base, bulk - base, may_be_people=True)


def _cold_objects(sample: Tensor, ranked: Tensor) -> Tensor:
    (bulk,) = _quantiles(ranked, tone.OBJECT_SHARE)
    top = sample.max()
    return _objects(top - sample, top - bulk, may_be_people=False)


def _objects(levels: Tensor, bulk: Tensor, may_be_people: bool) -> Tensor:
    def beyond_a_gap() -> Tensor:
        nearby = dilated(levels, len(tone.RIM))
        ends, count = _ends(levels, nearby, bulk)

        def try_end(place: Tensor, _: Tensor) -> tuple[Tensor, ...]:
            end, next_end = ends[place], ends[place + 1]
            beyond = nearby > GAP * end
            is_object = (beyond.mean() <= tone.RIMMED_SHARE) & _stands_apart(levels, beyond, end)
            if may_be_people:
                tier = beyond & (nearby <= GAP * next_end)
                is_object = _only_if(is_object, lambda: ~_is_person(levels, tier, ~beyond, end), ())
            return ~is_object & (place + 1 < count), place + 1, beyond & is_object

        return repeat(try_end, 0, np.zeros(levels.shape, bool), at_most=tone.MOST_STEPS, begin=count > 0)[1]

    return _only_if((bulk > 0) & (levels.max() > GAP * bulk), beyond_a_gap, levels.shape)


def _ends(levels: Tensor, nearby: Tensor, bulk: Tensor) -> tuple[Tensor, Tensor]:
    """The levels with a gap above them, lowest first and followed by infinities, and how many there are."""
    peak, places = levels.max(), np.arange(tone.MOST_STEPS + 1)

    def grow(end: Tensor, ends: Tensor, count: Tensor) -> tuple[Tensor, ...]:
        within = (nearby <= GAP * end).astype(np.float32)
        reached = (levels * within).max()
        is_end = (reached == end) | (reached < end) & (count == 0)
        ends = np.where(is_end & (places == count), end, ends)
        end = np.where(reached > end, reached, (nearby + BEYOND_ALL * within).min())
        return peak > GAP * end, end, ends, count + is_end

    _, ends, count = repeat(grow, bulk, np.full(len(places), np.inf), 0, at_most=tone.MOST_STEPS)
    return ends, count


def _stands_apart(levels: Tensor, beyond: Tensor, end: Tensor) -> Tensor:
    is_outer = beyond & (levels > end)
    outer = levels * is_outer
    far_out = (outer.max() > tone.HIGH_PEAK * end) | ((outer > tone.FAR_OUT * end).sum() > SPECK)
    return far_out | (is_outer.sum() > SPECK) & _is_even(outer, is_outer)


def _is_person(levels: Tensor, region: Tensor, background: Tensor, end: Tensor) -> Tensor:
    body = region & (levels > end)
    sides, tops = (body[:, 1:] ^ body[:, :-1]).sum(), (body[1:] ^ body[:-1]).sum()
    upright = (sides > tone.UPRIGHT * tops) & (body.sum() > SPECK)
    alone = end < tone.LEAST_DETAIL * (abs(levels[:, 1:] - levels[:, :-1]) * background[:, 1:]).mean()
    peak = (levels * body).max()
    core = body & (levels > tone.CORE * peak)
    return upright & (alone | (peak < tone.WARMEST_PERSON * end) & ~_is_even(levels * core, core))


def _is_even(masked_levels: Tensor, mask: Tensor) -> Tensor:
    return masked_levels.sum() > tone.EVEN * masked_levels.max() * mask.sum()


def _with_rim(mask: Tensor) -> Tensor:
    return dilated(mask.astype(np.float32), len(tone.RIM)) > 0


def _ranked(values: Tensor) -> Tensor:
    """A few hundred of the values, highest first."""
    return highest(take(values, (SCATTERED * values.size).astype(np.int64)), len(SCATTERED))[0]


def _ranked_outside(sample: Tensor, mask: Tensor) -> Tensor:
    """The same of the values that the mask leaves, or zeros if it leaves none."""
    rest = sample.ravel()[~mask.ravel()]
    return either(rest.size > 0, lambda: _ranked(rest), lambda: np.zeros(len(SCATTERED)))


def _quantiles(ranked: Tensor, *shares: float) -> list[Tensor]:
    return [ranked[-1 - round(share * (len(ranked) - 1))] for share in shares]


# In a portable graph, for the sake of float16.
_SHRINK = 0.25  # so that the difference of any two 16-bit counts fits
_PORTABLE_LIMIT = 8.0  # in the place of LIMIT


def normalise(raw: Tensor) -> Tensor:
    """The (height, width) image with the scene's two percentiles at 0 and 1. A constant frame gives zeros."""
    if portable():
        return _portably_normalised(raw)
    raw = raw.reshape(*raw.shape[-2:])
    checked = Repair(raw)
    penalties = checked.penalties
    return either(checked.sound, lambda: _scaled(raw, penalties), lambda: _scaled(checked.mended(), penalties))


def _portably_normalised(raw: Tensor) -> Tensor:
    """Without the repair: defects and far hotter or colder areas stay, but are dimmed and hardly move the scale."""
    base, median, bulk = _rough_quantiles(raw, 0.1, 0.5, 1 - OBJECT_SHARE)
    # float16 has its finest steps near zero, so the median goes before any other operator sees the pixels.
    frame = (raw - median).reshape(*raw.shape[-2:])
    base, bulk = _SHRINK * (base - median), _SHRINK * (bulk - median)

    # Three pixels on a diagonal outvote a dead one, row or column, as nine in a square do.
    before, sample, after = _diagonal_samples(frame)
    smooth = _middle(before, sample, after)
    least, most = smooth.min(), smooth.max()
    scene: Tensor = np.where(abs(sample - smooth) > OUTLIER * (most - least), smooth, sample)

    reach = np.where(bulk > base, WARMEST_PERSON * (bulk - base), np.inf)
    low = np.maximum(-_percentile_from_the_top(-scene, PERCENTILES[0]), bulk - reach)
    high = np.minimum(_percentile_from_the_top(scene, 100 - PERCENTILES[1]), base + reach)
    span = np.where(high > low, high - low, np.where(most > low, most - low, 1))

    room = HEADROOM * (most - least)
    floor = np.maximum(least - room, low - _PORTABLE_LIMIT * span)
    ceiling = np.minimum(most + room, low + _PORTABLE_LIMIT * span)
    frame = _SHRINK * np.where(np.isnan(frame), 0, frame)
    return (frame.clip(floor, ceiling) - low) / span


def _percentile_from_the_top(values: Tensor, percent: float) -> Tensor:
    return highest(values.ravel(), round(percent / 100 * (values.size - 1)) + 1)[0].min()


def _diagonal_samples(frame: Tensor) -> list[Tensor]:
    """The sample between its neighbours to the upper left and the lower right, finite and shrunk."""
    places = np.pad(np.arange(frame.size, dtype=np.int32).reshape(frame.shape), 1, mode="reflect")
    samples = take(frame, np.stack([_sample(part) for part in (places[:-2, :-2], places[1:-1, 1:-1], places[2:, 2:])]))
    # In float16 the highest counts have become infinite, so infinity stands for the hottest value.
    finite = np.where(_is_finite(samples), samples, 0)
    samples = _SHRINK * np.where(samples > finite, finite.max(), finite)
    return [samples[0], samples[1], samples[2]]


def _rough_quantiles(frame: Tensor, *shares: float) -> list[Tensor]:
    """Of the finite ones among a few hundred values, or zeros."""
    values = take(frame, (SCATTERED * frame.size).astype(np.int32))
    known = _is_finite(values)
    falling, _ = highest(np.where(known, values, -np.inf), len(SCATTERED))
    count = known.sum(keepdims=True)
    return [np.where(count > 0, falling[((1 - share) * count).astype(np.int32)], 0) for share in shares]


def _scaled(frame: Tensor, penalties: Tensor) -> Tensor:
    sample, count = _sample(frame), (penalties <= 0).sum()
    bottom = -_from_the_top(-sample - penalties, count, PERCENTILES[0] / 100)
    top = _from_the_top(sample - penalties, count, 1 - PERCENTILES[1] / 100)
    low, high = either(top > bottom, lambda: (bottom, top), lambda: (frame.min(), frame.max()))
    return ((frame - low) / np.where(high > low, high - low, 1)).clip(-LIMIT, LIMIT)


def _from_the_top(values: Tensor, count: Tensor, share: float) -> Tensor:
    """The value that this share of the `count` highest exceed."""
    falling, _ = highest(values.ravel(), round(share * values.size) + 2)
    return falling[np.rint(share * (count - 1)).astype(np.int64)]


class Repair:
    """Whether a frame is `sound`, as most are, and the frame `mended`, which takes far longer to compute."""

    def __init__(self, raw: Tensor) -> None:
        self._raw = raw
        self._ordinary = abs(raw.sum()) < LARGEST  # which is false of NaN
        step = _step(raw)
        smooth = either(self._ordinary, lambda: median_blur(raw, step), lambda: median_blur(_finite(raw), step))
        self.penalties = BEYOND_ALL * outside_mask(smooth)  # for each value of a `sample`: 0 in the scene

        low, high = (smooth + self.penalties).min(), (smooth - self.penalties).max()
        room = np.where(self.penalties.max() > 0, HEADROOM, SPECK_HEADROOM) * (high - low)
        self._floor = low - room
        self._ceiling = high + room
        in_bounds = (raw.min() >= self._floor) & (raw.max() <= self._ceiling)
        # The sample's range is at most the one that `mended` measures, so this overlooks no defect.
        self.sound = self._ordinary & in_bounds & ~_has_defects(raw, OUTLIER * (high - low))

    def mended(self) -> Tensor:
        frame = either(self._ordinary, lambda: self._raw, lambda: _finite(self._raw))
        smooth = median_blur(frame)
        least, most = smooth.min(), smooth.max()
        low, high = np.maximum(least, self._floor), np.minimum(most, self._ceiling)
        values, medians, span = either(
            (self._floor < self._ceiling) & ((least < low) | (most > high)),
            lambda: (frame.clip(low, high), smooth.clip(low, high), high - low),
            lambda: (frame, smooth, most - least),
        )
        return np.where((abs(values - medians) > OUTLIER * span) | ~_is_finite(self._raw), medians, values)


def _sample(frame: Tensor) -> Tensor:
    return frame[:: _step(frame), :: _step(frame)]


def _step(frame: Tensor) -> int:
    return max(1, math.isqrt(frame.size // SAMPLE_SIZE))


def _has_defects(frame: Tensor, limit: Tensor) -> Tensor:
    """Whether a pixel lies more than `limit` from its median.

    It then lies as far from five of its eight neighbours, and so from one that is beside, above or below it.
    """
    across = abs(neighbours(frame, 0, 1) - frame).max(axis=1)
    down = abs(neighbours(frame, 1, 0) - frame).max(axis=1)
    up = np.concatenate([[0], down[:-1]])
    rows = indices_where(op("Max", across, down, up) > limit)
    return either(rows.size > 0, lambda: abs(frame[rows] - _medians(frame, rows, 1)).max() > limit, lambda: False)


def median_blur(frame: Tensor, step: int = 1) -> Tensor:
    """The median of the 3x3 pixels around every `step`-th one, repeating the frame's edges."""
    return _medians(frame, np.arange(0, len(frame), step), step)


def _medians(frame: Tensor, rows: Tensor, step: int) -> Tensor:
    def three_across(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # onnxruntime turns an image and takes its rows faster than it takes its columns.
        return _three_down(values.T, np.arange(0, frame.shape[1], step))

    above, here, below = _three_down(frame, rows)
    # With each column of three in order, the median is that of the highest low, the middle middle and the lowest high.
    lesser, greater = np.minimum(above, here), np.maximum(above, here)
    lows, highs = np.minimum(lesser, below), np.maximum(greater, below)
    middles = np.maximum(lesser, np.minimum(greater, below))
    return _middle(op("Max", *three_across(lows)), _middle(*three_across(middles)), op("Min", *three_across(highs))).T


def _three_down(image: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return image[np.maximum(rows - 1, 0)], image[rows], image[np.minimum(rows + 1, len(image) - 1)]


def _middle(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _is_finite(values: Tensor) -> Tensor:
    return abs(values) < np.inf


def _finite(frame: Tensor) -> Tensor:
    """With the median for NaN and infinity. Unlike the library's, it is the median of the sample."""
    values = _sample(frame).ravel()
    known = values[_is_finite(values)]
    median = either(known.size > 0, lambda: op("TopK", known, (known.size // 2 + 1)[None])[0].min(), lambda: 0.0)
    filled: Tensor = np.where(_is_finite(frame), frame, median)
    return filled.clip(-LARGEST, LARGEST)
