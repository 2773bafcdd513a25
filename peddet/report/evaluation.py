"""What `peddet evaluate` draws: the miss-rate curve, the reliability of confidences, and the page of mistakes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from peddet import boxes
from peddet.evaluation import mistakes
from peddet.evaluation.comparison import DetectorOutput
from peddet.evaluation.curve import REFERENCE_RATES, Curve, Protocol
from peddet.evaluation.mistakes import Cause, Mistake
from peddet.evaluation.summary import curve_of
from peddet.output.drawing import viewable
from peddet.report import rendering
from peddet.streaming.scene import PROTECTED_FLOOR

_RATES = (3e-3, 10)  # the range of false alarms a frame that is drawn


def miss_rate_plot(
    curves: Sequence[tuple[str, Curve]],
    title: str,
    thresholds: Sequence[float] = (),
    styles: Sequence[Mapping[str, Any]] = (),
) -> Figure:
    """A dot marks each of `thresholds` on the curve in the same place of `curves`."""
    figure = Figure((6.4, 4.6), layout="constrained")
    axes = figure.subplots()
    lines = []
    for (name, curve), style in zip_longest(curves, styles):
        _, rates, miss_rates = curve.points()
        label = f"{100 * curve.log_average_miss_rate():.1f}%  {name}"
        xs, ys = [*rates.clip(1e-4), max(_RATES[1], rates[-1])], 100 * miss_rates[[*range(len(rates)), -1]]
        lines += axes.step(xs, ys, where="post", label=label, **(style or {}))
    for (_, curve), line, threshold in zip(curves, lines, thresholds, strict=False):
        hits, false_alarms = curve.counts_at(threshold)
        point = max(false_alarms / curve.frames, _RATES[0]), 100 * (1 - hits / curve.people)
        axes.plot(*point, "o", color=line.get_color(), clip_on=False)
    axes.axvspan(REFERENCE_RATES[0], REFERENCE_RATES[-1], color="0.94", zorder=0)
    axes.set_yscale("symlog", linthresh=1, linscale=0.25)  # so that a curve that reaches 0 stays in view
    axes.set(xscale="log", xlim=_RATES, ylim=(-0.2, 105))
    axes.set(xlabel="false alarms a frame", ylabel="people missed")
    axes.set_title(title, fontsize="small", parse_math=False, wrap=True)
    axes.set_xticks((ticks := [0.01, 0.1, 1, 10]), map(str, ticks))
    axes.set_yticks((ticks := [0, 1, 2, 5, 10, 20, 50, 100]), [f"{tick}%" for tick in ticks])
    axes.yaxis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)
    for text in axes.legend(title="log-average miss rate (shaded range)", loc="best").get_texts():
        text.set_parse_math(False)
    return figure


EDGES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1])
FEWEST = 5  # boxes that make a point


def reliability(curve: Curve) -> np.ndarray:
    """(n, 3): for each band of confidence, its mean, the share of hits in it, and the count."""
    sums = [np.histogram(curve.scores, EDGES, weights=weights)[0] for weights in (curve.scores, 1.0 * curve.is_hit)]
    counts = np.histogram(curve.scores, EDGES)[0]
    return np.column_stack([*(total / np.maximum(counts, 1) for total in sums), counts])[counts >= FEWEST]


def reliability_plot(curves: Sequence[tuple[str, Curve]], title: str) -> Figure:
    figure = Figure((5, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), color="0.7", linewidth=1)
    for name, curve in curves:
        confidence, share, count = reliability(curve).T
        axes.errorbar(confidence, share, np.sqrt(share * (1 - share) / count), fmt="o-", markersize=4, label=name)
    axes.set(xlabel="confidence", ylabel="share of boxes that are people", xlim=(0, 1.01), ylim=(0, 1.01))
    axes.set_title(title, fontsize="small", parse_math=False, wrap=True)
    axes.grid(alpha=0.3)
    for text in axes.legend(loc="upper left").get_texts():
        text.set_parse_math(False)
    return figure


MOST_SHOWN = 120  # pictures in a group
MEANINGS = {
    Cause.NEVER_PROPOSED: "Segmentation put no candidate on the person, so no threshold will find them.",
    Cause.REJECTED: "The person was proposed, but scored under the threshold or was dropped by a later stage.",
    Cause.SUPPRESSED: "A box on the person passed the threshold, but gave way to a better one that overlaps it.",
    Cause.OFF_THE_GROUND: "A box on the person passed the threshold, but did not fit the ground of earlier frames.",
    Cause.NO_BOX: "The stored detections have no box on the person at any confidence.",
    Cause.BADLY_PLACED: "A box overlaps the person too little to match, which is both a miss and a false alarm.",
    Cause.SECOND_BOX: "A further box lies on a person who was found.",
    Cause.NO_LABEL: "A box lies where nobody is labelled.",
}
# Words between backticks are shown as code.
REMEDIES = {
    Cause.NEVER_PROPOSED: "Try a lower `--min-height` for small people, and more `--max-candidates` in busy frames.",
    Cause.REJECTED: "Try a lower `--confidence`, or adapt the model to your frames with `optimize`.",
    Cause.SUPPRESSED: "No option changes this. If they stand in a crowd, you may mark it as an ignore region.",
    Cause.OFF_THE_GROUND: "If people often stand on steps or slopes, use `--no-scene` in `detect`.",
    Cause.NO_BOX: "Save the detections again at a lower confidence.",
    Cause.BADLY_PLACED: "Correct the label if it is off. If you box people differently, adapt with `optimize`.",
    Cause.SECOND_BOX: "If it is another person, label them. Otherwise try a higher `--confidence`.",
    Cause.NO_LABEL: "Label any real people. For the rest, raise `--confidence`, or adapt with `optimize`.",
}
LABEL_COLOUR, BOX_COLOUR = (80, 220, 0), (0, 150, 255)  # BGR

_ROUND_CONFIDENCES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
_SIDE = 192  # px of a picture
_MARGIN = 1.8  # a picture's side over that of the boxes in it


@dataclass(frozen=True, eq=False)
class Gallery:
    title: str
    explanation: str
    mistakes: Sequence[Mistake]
    limit: int = MOST_SHOWN

    def pictures(self) -> list[tuple[Mistake, bytes]]:
        return [(mistake, picture(mistake)) for mistake in self.mistakes[: self.limit]]


@dataclass(frozen=True)
class CauseCount:
    cause: str
    meaning: str
    remedy: str
    misses: int
    false_alarms: int


def write_page(path: Path, heading: str, outputs: Sequence[DetectorOutput], protocol: Protocol) -> None:
    """One section for each detector. Stored detections have no threshold of their own, so they take their best."""
    sections = []
    for output in outputs:
        curve = curve_of(output.frames, protocol)
        threshold = curve.best_f1_threshold() if output.threshold is None else output.threshold
        found = mistakes.find(output.frames, protocol, threshold, output.model)
        section = {
            "output": output,
            "curve": curve,
            "threshold": threshold,
            "others": _other_thresholds(curve, threshold, output.used_scene),
            "mistakes": found,
        }
        sections.append(section | {"counts": cause_counts(found), "galleries": _galleries(found)})
    rendering.write(path, "mistakes_page.html", name="mistakes", heading=heading, sections=sections)


def _other_thresholds(curve: Curve, threshold: float, used_scene: bool) -> list[tuple[float, int, int]]:
    """Round confidences on both sides of this one, each with its misses and false alarms."""
    # Above its floor, the scene spares other boxes at each threshold, so one curve cannot give the counts.
    known = [one for one in _ROUND_CONFIDENCES if not used_scene or max(one, threshold) <= PROTECTED_FLOOR]
    lower = [one for one in known if one < threshold - 0.02][-2:]
    higher = [one for one in known if one > threshold + 0.02][:2]
    counts = {one: curve.counts_at(one) for one in (*lower, threshold, *higher)}
    return [(one, curve.people - hits, false_alarms) for one, (hits, false_alarms) in counts.items()]


def cause_counts(found: Sequence[Mistake]) -> list[CauseCount]:
    counts = []
    for cause in Cause:
        own = [mistake for mistake in found if mistake.cause is cause]
        if own:
            misses, false_alarms = sum(one.is_miss for one in own), sum(one.is_false_alarm for one in own)
            counts.append(CauseCount(cause.value, MEANINGS[cause], REMEDIES[cause], misses, false_alarms))
    return counts


def worst(found: Sequence[Mistake], limit: int) -> list[Gallery]:
    false_alarms = mistakes.surest_first([mistake for mistake in found if mistake.is_false_alarm])
    misses = mistakes.tallest_first([mistake for mistake in found if mistake.is_miss])
    galleries = [
        Gallery("False alarms", "The surest come first. Some may be people who lack a label.", false_alarms, limit),
        Gallery("People missed", "The tallest come first.", misses, limit),
    ]
    return [gallery for gallery in galleries if gallery.mistakes]


def _galleries(found: Sequence[Mistake]) -> list[Gallery]:
    """Each mistake is in one of them."""
    unlabelled = mistakes.likely_missing_labels(found)
    galleries = [
        Gallery(
            "Check these labels: missing or misplaced?",
            "The detector is sure of a person where no label fits. Where it is right, add or move the label. "
            "The surest come first.",
            unlabelled,
        )
    ]
    shown = set(unlabelled)
    for cause in Cause:
        own = [mistake for mistake in found if mistake.cause is cause and mistake not in shown]
        if own and own[0].is_false_alarm:
            own, order = mistakes.surest_first(own), "The surest come first."
        else:
            own, order = mistakes.tallest_first(own), "The tallest come first."
        galleries.append(Gallery(cause.value.capitalize(), f"{MEANINGS[cause]} {REMEDIES[cause]} {order}", own))
    return [gallery for gallery in galleries if gallery.mistakes]


def picture(mistake: Mistake) -> bytes:
    """A JPEG of its surroundings, with the label and the detector's box drawn in."""
    extent = mistake.extent
    zoom = _SIDE / (_MARGIN * max((extent[2:] - extent[:2]).max(), 1))
    shift = _SIDE / 2 - zoom * boxes.centres(extent[None])[0]
    # OpenCV counts from the centres of pixels, and boxes from their corners.
    transform = np.column_stack([zoom * np.eye(2), shift + (zoom - 1) / 2])
    crop = cv2.warpAffine(viewable(mistake.frame.read()), transform, (_SIDE, _SIDE))
    drawn = cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR)
    for box, colour in ((mistake.person, LABEL_COLOUR), (mistake.box, BOX_COLOUR)):
        if box is not None:
            first, last = np.rint(box.reshape(2, 2) * zoom + shift).astype(int).tolist()
            cv2.rectangle(drawn, first, last, colour, 2)
    return cv2.imencode(".jpg", drawn, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()
