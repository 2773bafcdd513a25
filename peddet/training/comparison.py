"""Finished models on held-out frames: their calibration and threshold, their figures, and their differences."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from peddet.detection.classifier import Calibration
from peddet.detection.model import Model
from peddet.evaluation import curve
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.curve import Curve, Matches, Protocol
from peddet.evaluation.labelled import LabelledFrame
from peddet.evaluation.summary import Figures, FrameDetections, at_threshold, matches_of

FITTED_UP_TO = 2.0  # false alarms a frame: the mass of hopeless boxes below would bend the curve


def calibrate(curve: Curve) -> Calibration:
    """Platt's logistic fit of being a hit. The slope is positive, so the ranking stays as it was."""
    plausible = np.cumsum(~curve.is_hit) <= FITTED_UP_TO * curve.frames
    scores, is_hit = curve.scores[plausible], curve.is_hit[plausible]
    hits, false_alarms = is_hit.sum(), (~is_hit).sum()
    # Softened targets keep the slope finite when the classes do not overlap.
    targets = np.where(is_hit, (hits + 1) / (hits + 2), 1 / (false_alarms + 2))
    design = np.column_stack([scores, np.ones(len(scores))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ weights
        return float((np.logaddexp(0, logits) - targets * logits).sum()), design.T @ (expit(logits) - targets)

    # Past a logit of 30, neighbouring confidences would round to the same number.
    steepest = 20 / max(float(abs(scores).max(initial=0)), 1e-3)
    slope, intercept = minimize(loss, [1.0, 0.0], jac=True, bounds=[(min(0.01, steepest), steepest), (-10, 10)]).x
    return Calibration(float(slope), float(intercept))


def scored_boxes(model: Model, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every box that survives overlap suppression, and its score."""
    described = model.pipeline.run(image)
    scores = model.classifier.score(described.features, described.prior)
    return model.pipeline.suppression.apply(described.clipped, scores)


def with_threshold(model: Model, curve: Curve, false_alarms: float) -> Model:
    """The model with the threshold that gives `false_alarms` a frame on a curve of its own scores.

    Where that would report nobody, as when the surest detections lack labels, even odds take its place.
    """
    cut = curve.threshold_for(false_alarms)
    hits, _ = curve.counts_at(cut)
    if not hits:
        return replace(model, threshold=0.5)
    return replace(model, threshold=float(model.calibration.confidence(np.array(cut))))


USUAL_FALSE_ALARMS = 0.1  # a frame


@dataclass(frozen=True)
class OperatingPoint:
    """What a starting model gives at its default threshold, and a model that replaces it must live up to."""

    found: int  # people
    false_alarms: float  # a frame; a model that gives fewer than usual has some to spare

    @classmethod
    def of(cls, curve: Curve, threshold: float) -> "OperatingPoint":
        hits, false_alarms = curve.counts_at(threshold)
        return cls(hits, max(false_alarms / curve.frames, USUAL_FALSE_ALARMS))

    def matched_by(self, model: Model, curve: Curve, most_false_alarms: float = np.inf) -> Model:
        """The model with a threshold for as many false alarms, or a lower one if that would find fewer people.

        `curve` is of its scores on the same frames.
        """
        cut = curve.threshold_for(self.false_alarms)
        if len(needed := curve.scores[curve.is_hit][: max(self.found, 1)]):
            cut = min(cut, max(needed[-1], curve.threshold_for(most_false_alarms)))
        # The margin keeps rounding from losing the person at the very threshold.
        return replace(model, threshold=float(model.calibration.confidence(np.array(cut - 1e-5))))


def every_size(model: Model) -> Protocol:
    """Counts the smaller people too, if the model searches for them."""
    return Protocol(min(model.pipeline.min_height, Protocol().min_height))


HARDLY_ANYBODY = 0.1  # the share of the people, under which a threshold is of no use
WIDE_GAP, WIDE_RATIO = 15, 1.5  # in points, and as a factor: two miss rates disagree if they differ by both


@dataclass(frozen=True, eq=False)
class Scored:
    """One model on one split, as `peddet evaluate` would score it."""

    frames: Sequence[FrameDetections]
    matches: Sequence[Matches]
    curve: Curve
    threshold: float  # the model's default

    @classmethod
    def of(cls, model: Model, frames: Sequence[LabelledFrame], jobs: int, title: str) -> "Scored":
        found = detect_frames(model, frames, jobs, title)
        matches = matches_of(found, Protocol())
        return cls(found, matches, Curve.of(matches), model.threshold)

    @property
    def recordings(self) -> list[tuple[str, str]]:
        return [one.frame.recording for one in self.frames]

    @property
    def miss_rate(self) -> float:
        """The log-average, in percent."""
        return 100 * self.curve.log_average_miss_rate()

    def interval(self) -> tuple[float, float] | None:
        return curve.miss_rate_interval(self.matches, self.recordings)

    def at(self, threshold: float | None = None) -> Figures:
        return at_threshold(self.curve, self.threshold if threshold is None else threshold)


@dataclass(frozen=True)
class Comparison:
    """Log-average miss rates in percent."""

    before: float
    after: float
    interval: tuple[float, float] | None  # of after - before

    @classmethod
    def of(cls, old: Scored, new: Scored) -> "Comparison":
        return cls.between(old.matches, new.matches, old.recordings)

    @classmethod
    def between(cls, old: Sequence[Matches], new: Sequence[Matches], sequences: Sequence[Hashable]) -> "Comparison":
        return cls(miss_rate(old), miss_rate(new), curve.paired_interval(old, new, sequences))

    @property
    def is_better(self) -> bool:
        """By more than chance."""
        return self.interval is not None and self.interval[1] < 0 and self.after < self.before

    @property
    def is_worse(self) -> bool:
        """By more than chance."""
        return self.interval is not None and self.interval[0] > 0 and self.after > self.before


def miss_rate(matches: Sequence[Matches]) -> float:
    return 100 * Curve.of(matches).log_average_miss_rate()


def verdict_on_extern(comparisons: Mapping[str, Comparison], start: str) -> str:
    """What `extern` says of a model that differs from the starting one."""
    fair = comparisons["extern"]
    figures = f"on the held-out split extern, the miss rate goes from {fair.before:.1f}% to {fair.after:.1f}%"
    if fair.is_better:
        return f"The new model is better than {start}: {figures}."
    if fair.is_worse:
        return f"The new model is worse than {start}: {figures}. Keep {start}, or label more frames."
    return f"The new model does not differ clearly from {start}: {figures}, which may be chance."


def verdict_against_shipped(on_extern: Comparison, shipped: str, familiar: int) -> str:
    """What `extern` says of a model that started from no other. `shipped` was trained on `familiar` of its frames."""
    figures = f"on extern, its log-average miss rate is {on_extern.after:.1f}%, and {shipped}'s {on_extern.before:.1f}%"
    remedy = f"Unless you need this model's speed or terms, use {shipped}, or adapt it with --from {shipped}."
    if on_extern.is_better:
        verdict = f"This model is better than {shipped}: {figures}."
    elif on_extern.is_worse:
        verdict = f"This model is worse than {shipped}: {figures}. {remedy}"
    elif round(on_extern.after, 1) > round(on_extern.before, 1):
        verdict = f"This model did worse than {shipped}: {figures}, though that may be chance. {remedy}"
    else:
        verdict = f"This model does not differ clearly from {shipped}: {figures}."
    if familiar:
        verdict += f" {shipped} was trained on {familiar:,} of these frames, so its figure is optimistic."
    return verdict


def cautions(scored: Mapping[str, Scored]) -> list[str]:
    """Why one model's figures on these splits must not be taken at face value."""
    said = []
    hits = {split: one.curve.counts_at(one.threshold)[0] for split, one in scored.items()}
    if blind := [split for split, one in scored.items() if hits[split] < HARDLY_ANYBODY * one.curve.people]:
        who = "hardly anybody" if any(hits[split] for split in blind) else "nobody"
        counts = ", ".join(f"{hits[split]:,} of {scored[split].curve.people:,} people on {split}" for split in blind)
        said.append(
            f"At its default threshold, the model finds {who}: {counts}. Give a lower --confidence, and check that "
            "every person has a label, since unlabelled people count as false alarms and raise the threshold."
        )
    measures = {
        "the log-average miss rate": {split: one.miss_rate for split, one in scored.items()},
        "the share of people missed": {split: one.at()["miss_rate"] for split, one in scored.items()},
    }
    for measure, rates in measures.items():
        best, worst = min(rates, key=rates.__getitem__), max(rates, key=rates.__getitem__)
        if disagree(rates[best], rates[worst]):
            said.append(
                f"The splits disagree widely: {measure} is {rates[best]:.1f}% on {best} and {rates[worst]:.1f}% on "
                f"{worst}. Expect either on new footage, and label more recordings to narrow it down."
            )
            break
    return said


def disagree(first: float, second: float) -> bool:
    """Whether two miss rates in percent are too far apart for one to stand for the other."""
    low, high = sorted((first, second))
    return high >= max(low + WIDE_GAP, low * WIDE_RATIO)
