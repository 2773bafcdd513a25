from dataclasses import replace

import cv2
import numpy as np
import pytest

from peddet import boxes
from peddet.boxes import Suppression
from peddet.detection.crop_network import CropNetwork
from peddet.detection.segmentation.segmenter import Candidates
from peddet.detection.storage import load_model
from peddet.evaluation import mistakes
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.curve import Protocol
from peddet.evaluation.labelled import LabelledFrame
from peddet.evaluation.summary import FrameDetections, curve_of


@pytest.fixture
def frame(scene, tmp_path):
    cv2.imwrite(str(tmp_path / "street.png"), scene.image(0))
    return LabelledFrame(1, tmp_path / "street.png", *scene.labels(0))


def causes(model, frame, threshold=0.5):
    found = mistakes.find(detect_frames(model, [frame], 1, ""), Protocol(), threshold, model)
    return [mistake.cause.value for mistake in found]


class KeepingOne(Suppression):
    def kept(self, found, scores):
        return [scores.argmax()]


@pytest.mark.filterwarnings("ignore:.*about as many people")
def test_the_cause_is_the_stage_that_was_broken(frame):
    model = load_model("classic")

    def having(**changes):
        return replace(model, pipeline=replace(model.pipeline, **changes))

    shifting = model.pipeline.refinement.copy()
    shifting[-1, 0] += 0.2
    assert causes(model, frame) == []
    assert causes(having(max_candidates=1), frame) == ["never proposed"] * 2
    assert causes(model, frame, threshold=1) == ["rejected"] * 3
    assert causes(having(suppression=KeepingOne()), frame) == ["suppressed"] * 2
    assert causes(having(refinement=shifting), frame) == ["badly placed"] * 3


def test_a_person_whom_the_crop_network_drops_was_proposed(frame, monkeypatch):
    def best_only(network, image, candidates):
        return Candidates(candidates.boxes[:1], candidates.scores[:1])

    monkeypatch.setattr(CropNetwork, "shortlisted", best_only)
    assert causes(load_model("accurate"), frame, threshold=0) == ["rejected"] * 2


def test_the_causes_of_stored_boxes(frame):
    def standing(*xs):
        return boxes.upright(np.array([[x, 100.0] for x in xs]), np.full(len(xs), 50.0))

    frame = replace(frame, people=standing(20, 22, 60, 100, 140, 180), ignored=standing(300))
    found = FrameDetections(frame, standing(20, 60, 62, 110, 140, 250, 300), np.array([9, 9, 8, 7, 1, 6, 9]) / 10)
    told = {
        (one.cause.value, round(boxes.centres(one.subject[None])[0, 0]), one.confidence)
        for one in mistakes.find([found], Protocol(), 0.5, None)
    }
    assert told == {
        ("no box", 22, None),
        ("second box", 62, 0.8),
        ("badly placed", 100, 0.7),
        ("rejected", 140, 0.1),
        ("no box", 180, None),
        ("no label", 250, 0.6),
    }


def test_every_miss_and_false_alarm_is_told_once(frame, rng):
    def crowd(count):
        return boxes.upright(rng.uniform(60, 160, (count, 2)), rng.uniform(25, 80, count))

    frames = [
        FrameDetections(replace(frame, people=crowd(k % 7), ignored=crowd(1)), crowd(k), rng.random(k))
        for k in range(40)
    ]
    curve = curve_of(frames, Protocol())
    hits, false_alarms = curve.counts_at(0.4)
    found = mistakes.find(frames, Protocol(), 0.4, None)
    assert sum(one.is_miss for one in found) == curve.people - hits > 0
    assert sum(one.is_false_alarm for one in found) == false_alarms > 0
    assert len({one.person.tobytes() for one in found if one.is_miss}) == curve.people - hits
