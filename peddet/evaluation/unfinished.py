"""Noticing an export whose frames are not all labelled yet, which looks like one with empty frames."""

from collections.abc import Sequence

import numpy as np

from peddet.datasets.labelled import LabelledFrame
from peddet.evaluation.matching import Protocol
from peddet.evaluation.summary import FrameDetections, curve_of
from peddet.text import listed

SURE = 0.7  # the confidence from which a model's box casts doubt on the labels
LEAST_FRAMES, LEAST_SHARE = 2, 0.05  # of the labelled frames. A detector's own sure mistakes are fewer


def is_empty(frame: LabelledFrame) -> bool:
    return not (len(frame.people) or len(frame.ignored))


def sure_score(frames: Sequence[FrameDetections], protocol: Protocol) -> float:
    """For detections on an unknown scale, the score of their typical hit."""
    curve = curve_of(frames, protocol)
    return float(np.median(curve.scores[curve.is_hit])) if curve.is_hit.any() else np.inf


def notice(
    frames: Sequence[LabelledFrame], found: Sequence[FrameDetections], protocol: Protocol, sure: float = SURE
) -> str | None:
    """`found` may be of only a sample of the frames."""
    checked = [one for one in found if is_empty(one.frame)]
    names = [one.frame.path.name for one in checked if (protocol.counts(one.boxes) & (one.scores >= sure)).any()]
    empty = sum(map(is_empty, frames))
    if len(names) < LEAST_FRAMES or len(names) / len(checked) * empty < LEAST_SHARE * (len(frames) - empty):
        return None
    among = f"its {empty:,}" if len(checked) == empty else f"a sample of {len(checked):,} of its {empty:,}"
    cause = f"{len(names):,} of {among} frames with no label have a sure detection ({listed(names)})"
    return f"{cause}; if they are not labelled yet, finish them or leave them out"
