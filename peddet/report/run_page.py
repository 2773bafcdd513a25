"""The report of a run on labelled frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from peddet.datasets.labelled import LabelledFrame
from peddet.detection.features import contours
from peddet.detection.model import Model
from peddet.evaluation import intervals, mistakes
from peddet.evaluation.comparison import detect_frames, trained_on
from peddet.evaluation.curve import Curve
from peddet.evaluation.matching import Matches, Protocol
from peddet.evaluation.summary import Figures, FrameDetections, at_threshold, matches_of
from peddet.report import rendering, search_plots
from peddet.report.miss_rate import miss_rate_plot
from peddet.report.mistakes import cause_counts, worst
from peddet.report.search_plots import SPLIT_COLOURS
from peddet.search import choice, indicators
from peddet.search.front import Front
from peddet.search.run_folder import RunFolder
from peddet.training.comparison import Comparison
from peddet.training.preparation import Prepared
from peddet.training.recipe import Recipe

SPLITS = ("extern", "test", "val")
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)

MISTAKES_SHOWN = 12  # of each kind


@dataclass(frozen=True, eq=False)
class Scored:
    """One model on one split, as `peddet evaluate` would score it."""

    frames: Sequence[FrameDetections]
    matches: Sequence[Matches]
    curve: Curve

    @classmethod
    def of(cls, model: Model, frames: Sequence[LabelledFrame], jobs: int, title: str) -> "Scored":
        found = detect_frames(model, frames, jobs, title)
        matches = matches_of(found, Protocol())
        return cls(found, matches, Curve.of(matches))

    @property
    def recordings(self) -> list[tuple[str, str]]:
        return [one.frame.recording for one in self.frames]

    @property
    def miss_rate(self) -> float:
        """The log-average, in percent."""
        return 100 * self.curve.log_average_miss_rate()

    def interval(self) -> tuple[float, float] | None:
        return intervals.of_miss_rate(self.matches, self.recordings)

    def at(self, threshold: float) -> Figures:
        return at_threshold(self.curve, threshold)


def thresholds(model: Model) -> list[float]:
    """The model's own among round ones, which span the curve because confidences are calibrated."""
    return sorted({*THRESHOLDS, model.threshold})


def curves(scored: Mapping[str, Scored], threshold: float, start: Scored | None) -> Figure:
    """`start` is the starting model on `extern`, if the run adapted one."""
    named = [(split, scored[split].curve) for split in SPLITS]
    styles = [{"color": SPLIT_COLOURS[split], "linewidth": 2.5 if split == "extern" else 1} for split in SPLITS]
    if start:
        named.append(("the starting model on extern", start.curve))
        styles.append({"color": "black", "linewidth": 1, "linestyle": "--"})
    return miss_rate_plot(named, "Dots mark the default threshold.", [threshold] * len(SPLITS), styles)


@dataclass(frozen=True, eq=False)
class RunModel:
    """A run's own model, and how it scored."""

    model: Model
    member: np.void | None  # that it was made from
    select_options: str  # with which `select` gives it again
    scored: Mapping[str, Scored]  # on each held-out split


@dataclass(frozen=True, eq=False)
class AgainstStart:
    """What an adapting run gained."""

    comparisons: Mapping[str, Comparison]
    start_on_extern: Scored
    verdict: str


def write_report(
    folder: RunFolder,
    recipe: Recipe,
    prepared: Prepared,
    evaluated: np.ndarray,
    front: Front,
    result: RunModel,
    against_start: AgainstStart | None,
    jobs: int,
) -> None:
    model, rows = result.model, len(prepared.problem.train)
    marked = front.table[:0] if result.member is None else front.table[front.table["id"] == result.member["id"]]
    volumes = {split: indicators.hypervolume(front.table, split, rows) for split in search_plots.SPLIT_COLOURS}
    on_test = mistakes.find(result.scored["test"].frames, Protocol(), model.threshold, model, jobs)
    start_on_extern = against_start.start_on_extern if against_start else None
    rendering.render(
        folder,
        "run_page.html",
        folder=folder,
        recipe=recipe,
        model=model,
        result=result,
        against_start=against_start,
        synthetic=folder.read_manifest()["synthetic"],
        protocol=Protocol(),
        familiar=trained_on(model, result.scored["extern"].frames),
        held_out=SPLITS,
        curves=curves(result.scored, model.threshold, start_on_extern),
        thresholds=thresholds(model),
        cause_counts=cause_counts(on_test),
        galleries=worst(on_test, MISTAKES_SHOWN),
        census=prepared.census,
        rows=rows,
        evaluated=evaluated,
        members=np.sort(front.table, order=["log_average_miss_rate", "id"]),
        useful=set(choice.useful(front.table)["id"]),
        interactive_front=search_plots.interactive_front(front.table, marked),
        archive=search_plots.archive_progress(indicators.trials(evaluated)[0]),
        attainment=search_plots.attainment_curves(evaluated),
        hypervolume=search_plots.hypervolume_history(evaluated, rows),
        splits=search_plots.splits_side_by_side(front.table, marked, volumes),
        scales=search_plots.kernel_scales(model.classifier.svm.scales[: contours.SIZE]),
    )
