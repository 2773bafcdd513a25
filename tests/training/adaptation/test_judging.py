"""The judge, with made-up models whose scores are known. A frame shows two people and three lamps."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from peddet.detection.classifier import Calibration
from peddet.detection.storage import load_model
from peddet.evaluation.curve import Curve, Matches
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.training import adaptation
from peddet.training.comparison import Comparison, verdict_on_extern, with_threshold
from peddet.training.recipe import Recipe

BOXES = np.array([[100.0 * k, 0, 100 * k + 20, 50] for k in range(5)])
DRIVES = {"train": range(6), "val": [6, 7], "test": [8, 9], "extern": [10]}


@dataclass(frozen=True, eq=False)
class Frame(LabelledFrame):
    def read(self):
        assert self.sequence != "10", "extern was read"
        return self


@pytest.fixture
def adapt(monkeypatch):
    """Judges changes that each raise people's scores by `gain(drive)` in the drives that they never saw."""

    def scored_boxes(model, frame):
        scores = np.random.default_rng(frame.id).normal(size=5)
        for gain, seen in model.card["gains"]:
            scores[:2] += 9 if int(frame.sequence) in seen else gain(int(frame.sequence))
        return BOXES, scores

    def change_by(gain):
        return lambda model, lesson: replace(
            model, card={"gains": [*model.card["gains"], (gain, set(lesson.examples))]}
        )

    def drives_as_examples(sampler, work, title):
        return [(place, int(frame.sequence)) for place, frame in enumerate(sampler.frames)]

    monkeypatch.setattr(adaptation, "scored_boxes", scored_boxes)
    monkeypatch.setattr(adaptation.ViewSampler, "map_with_places", drives_as_examples)
    monkeypatch.setattr(adaptation.TrainingSet, "has_both_classes", True)

    def adapt(gains, length=30):
        monkeypatch.setattr(adaptation, "changes_for", lambda start: {name: change_by(g) for name, g in gains.items()})
        splits = {
            name: LabelledSet(
                Path(name),
                [
                    Frame(100 * drive + k, Path(f"{drive}-{k}.png"), BOXES[:2], BOXES[:0], sequence=str(drive))
                    for drive in drives
                    for k in range(length)
                ],
            )
            for name, drives in DRIVES.items()
        }
        return adaptation.adapt(replace(load_model("classic"), card={"gains": []}), splits, Recipe(), 1, print)

    return adapt


def test_only_a_change_that_helps_drives_that_it_never_saw_is_kept(adapt):
    gains = {
        "learns its drives by heart": lambda drive: 0,
        "harms": lambda drive: -1,
        "helps": lambda drive: 1,
        "helps one drive": lambda drive: 5 * (drive == 3),
        "helps all but val and test": lambda drive: 3 if drive < 6 else -0.2,
    }
    adapted = adapt(gains)
    assert [name for name, judgement in adapted.judgements.items() if judgement.kept] == ["helps"]
    assert "chance" in adapted.judgements["helps one drive"].reason
    assert "harm on some" in adapted.judgements["helps all but val and test"].reason
    assert adapted.model.card["gains"] == [(gains["helps"], set(DRIVES["train"]))]
    assert adapted.judgements["helps one drive"].comparison.before == adapted.judgements["helps"].comparison.after


def test_a_handful_of_people_judge_nothing(adapt):
    adapted = adapt({"helps": lambda drive: 9}, length=1)
    assert adapted.model.card["gains"] == [] and "fewer than 30 people" in adapted.judgements["helps"].reason


@pytest.mark.parametrize(("own", "replaced"), [(Calibration(2, -1), False), (Calibration(0.5, 2), True)])
def test_a_calibration_is_replaced_only_if_it_is_wrong(own, replaced, rng):
    true = Calibration(2, -1)
    matches = []
    for scores in rng.normal(0.5, 1, (400, 3)):
        person = np.where(rng.random(3) < true.confidence(scores), 0, -1)
        matches.append(Matches(scores, BOXES, person, BOXES))
    fitted = adaptation.better_calibration(own, matches, np.arange(400) // 20)
    assert (fitted is not None) == replaced
    assert (fitted or own).slope == pytest.approx(true.slope, abs=0.3)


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
