"""Two models on the same held-out frames."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from peddet.datasets.labelled import LabelledFrame
from peddet.detection.model import Model
from peddet.evaluation import intervals
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.curve import Curve
from peddet.evaluation.matching import Matches, Protocol
from peddet.evaluation.summary import matches_of


@dataclass(frozen=True)
class Comparison:
    """Log-average miss rates in percent."""

    before: float
    after: float
    interval: tuple[float, float] | None  # of after - before

    @classmethod
    def of(cls, start: Model, adapted: Model, frames: Sequence[LabelledFrame], jobs: int) -> "Comparison":
        old = matches_of(detect_frames(start, frames, jobs, "comparing"), Protocol())
        new = matches_of(detect_frames(adapted, frames, jobs, "comparing"), Protocol())
        return cls.between(old, new, [frame.recording for frame in frames])

    @classmethod
    def between(cls, old: Sequence[Matches], new: Sequence[Matches], sequences: Sequence[Hashable]) -> "Comparison":
        return cls(miss_rate(old), miss_rate(new), intervals.paired(old, new, sequences))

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
    return f"The new model cannot be told from {start}: {figures}, which may be chance."
