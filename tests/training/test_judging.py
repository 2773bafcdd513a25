"""The judge and the thresholds, with made-up models whose scores are known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from peddet.detection.classifier import Calibration
from peddet.detection.storage import load_model
from peddet.evaluation.curve import Curve
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.evaluation.summary import FrameDetections
from peddet.training import adaptation, comparison
from peddet.training.comparison import Comparison, OperatingPoint, verdict_on_extern, with_threshold

BOXES = np.array([[100.0 * k, 0, 100 * k + 20, 50] for k in range(5)])  # two people and three lamps


@pytest.fixture
def adapt(monkeypatch):
    """Judges changes that each raise people's scores. A pipeline's `max_candidates` holds the sum of its gains."""

    def detect_frames(model, frames, jobs, title):
        assert {frame.sequence for frame in frames} == {"val", "test"}
        gain = (model.pipeline.max_candidates - 40) * np.array([1, 1, 0, 0, 0])
        return [FrameDetections(f, BOXES, np.random.default_rng(f.id).normal(size=5) + gain) for f in frames]

    def change_by(gain):
        return lambda pipeline: replace(pipeline, max_candidates=pipeline.max_candidates + gain)

    def adapt(gains, length=30):
        def frames(split, first):
            return [
                LabelledFrame(first + k, Path(f"{k}.png"), BOXES[:2], BOXES[:0], sequence=split) for k in range(length)
            ]

        names = ("train", "val", "test", "extern")
        splits = {name: LabelledSet(Path(name), frames(name, 100 * place)) for place, name in enumerate(names)}
        changes = {name: change_by(gain) for name, gain in gains.items()}
        return adaptation.adapt(load_model("classic"), changes, splits, 1)

    monkeypatch.setattr(comparison, "detect_frames", detect_frames)
    return adapt


def test_a_change_is_kept_only_if_it_beats_those_before_it_on_val_and_test(adapt):
    adapted = adapt({"does nothing": 0, "helps": 2, "gives back half of that": -1})
    assert adaptation.kept_changes(adapted) == ["helps"] and adapted.pipeline.max_candidates == 42
    changes = adapted.card["changes"]
    assert changes["gives back half of that"]["before"] == changes["helps"]["after"]


def test_a_handful_of_people_judge_nothing(adapt):
    adapted = adapt({"helps": 9}, length=7)
    assert not adaptation.kept_changes(adapted) and "fewer than 30 people" in adapted.card["changes"]["helps"]["reason"]


@pytest.mark.parametrize("seed", range(20))
def test_a_matched_threshold_finds_as_many_people_or_spends_all_the_false_alarms_allowed(seed):
    rng = np.random.default_rng(seed)
    scores = np.sort(rng.normal(size=400))[::-1]
    curve = Curve(scores, rng.random(400) < 1 / (1 + np.exp(-3 * scores)), people=250, frames=50)
    point = OperatingPoint(int(rng.integers(20, 170)), false_alarms=0.1)
    model = replace(load_model("classic"), calibration=Calibration(1, 0))
    in_confidences = replace(curve, scores=model.calibration.confidence(scores))
    hits, false_alarms = in_confidences.counts_at(point.matched_by(model, curve).threshold)
    assert hits >= point.found and (hits == point.found or false_alarms == 5)
    hits, false_alarms = in_confidences.counts_at(point.matched_by(model, curve, 0.2).threshold)
    assert false_alarms <= 10 and (hits >= point.found or false_alarms == 10)


@pytest.mark.parametrize(("hits", "threshold"), [([1, 0, 1, 0], 1 / (1 + np.exp(-2))), ([0, 0, 1, 1], 0.5)])
def test_a_threshold_keeps_the_rate_but_never_reports_nobody(hits, threshold):
    model = replace(load_model("classic"), calibration=Calibration(1, 0))
    curve = Curve(np.array([4.0, 3, 2, 1]), np.array(hits, bool), people=2, frames=10)
    assert with_threshold(model, curve, 0.1).threshold == pytest.approx(threshold)


@pytest.mark.parametrize(
    ("after", "interval", "words"),
    [
        (20, (-3, 3), "may be chance"),
        (15, None, "may be chance"),
        (15, (-9, 2), "may be chance"),
        (25, (1, 9), "is worse"),
        (15, (-9, -1), "is better"),
    ],
)
def test_better_is_said_only_when_the_interval_excludes_zero(after, interval, words):
    said = verdict_on_extern(
        {"test": Comparison(50, 1, (-60, -40)), "extern": Comparison(20, after, interval)}, "classic"
    )
    assert words in said and ("better" in said) == (words == "is better")
