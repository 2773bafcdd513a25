"""Telling a scene from fill values, telemetry, and small hot or cold objects.

Where the library's functions give None, these give a mask with nothing in it. Each finder takes the sample and
its `_ranked` values, which are sorted anew only when it changes.
"""

from collections.abc import Callable

import numpy as np

from peddet.deploy.operators import dilated, highest, take
from peddet.deploy.tracing import Tensor, either, repeat, traced
from peddet.detection.features import tone
from peddet.detection.features.tone import GAP, SCATTERED, SPECK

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
