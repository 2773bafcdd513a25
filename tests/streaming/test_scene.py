import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.detection.detections import View
from peddet.detection.storage import SHIPPED, load_model
from peddet.streaming.scene import Scene, fit_line
from peddet.training.pipelines import PIPELINES
from peddet.training.synthetic.drives import Drive, Person, ordinary_drive

CAMERA = peddet.Camera(height=1.36, focal_length=375, principal_point=(160, 110), size=(320, 256))
HORIZON, SLOPE = 110, 1.36 / 1.7
LAMP = [100, 10, 112, 40]


def standing(x, height, horizon=HORIZON, stature=1.7):
    feet = horizon + SLOPE * height * 1.7 / stature
    return [x - 0.2 * height, feet - height, x + 0.2 * height, feet]


class Street:
    """Boxes as a detector with a threshold of 0.4 would give them, through one Scene."""

    def __init__(self, rng, threshold=0.4, road=None):
        self.rng, self.threshold, self.road = rng, threshold, road
        self.scene, self.picture = Scene(), rng.random((32, 40))

    def see(self, found, confidence):
        every = peddet.Detections(found, confidence)
        sure = every.confidence >= self.threshold
        view = View((256, 320), np.array([0, 0, 320, 256]), self.picture, self.road, self.threshold, scene_weight=3)
        return self.scene.see(replace(every[sure], view=replace(view, faint=every[~sure])))

    def walk(self, count=30, horizon=HORIZON):
        for _ in range(count):
            self.see([standing(self.rng.uniform(30, 290), self.rng.uniform(30, 90), horizon)], [0.95])
        return self

    def keeps(self, box):
        return self.see([box], [0.6]).confidence.tolist() == [0.6]


def test_the_line_is_found_among_a_fifth_of_wrong_boxes(rng):
    heights = rng.uniform(30, 150, 100)
    feet = np.where(np.arange(100) % 5, HORIZON + SLOPE * heights + rng.normal(0, 2, 100), rng.uniform(0, 256, 100))
    line = fit_line(heights, feet, sway=10)
    assert (line.horizon, line.slope) == (pytest.approx(HORIZON, abs=3), pytest.approx(SLOPE, abs=0.04))


def test_a_lamp_in_the_sky_turns_faint_once_people_have_shown_the_ground(rng):
    street = Street(rng)
    assert street.keeps(LAMP)
    found = street.walk().see([LAMP, standing(200, 50)], [0.8, 0.5])
    assert (found.xyxy.tolist(), found.confidence.tolist()) == ([standing(200, 50)], [0.5])
    # Four of log-odds is the most that a box can lose.
    assert found.view.faint.confidence == pytest.approx([1 / (1 + np.exp(4) / 4)])


@pytest.mark.parametrize("threshold", [0.1, 0.4, 0.85])
def test_nobody_whom_the_model_is_sure_of_is_removed_and_no_box_gains(rng, threshold):
    street = Street(rng, threshold).walk()
    for _ in range(200):
        box = boxes.upright(rng.uniform(0, 256, (1, 2)), rng.uniform(20, 200, 1))
        confidence = rng.uniform(0.9, 1)
        (kept,) = street.walk(3).see(box, [confidence]).confidence
        assert max(threshold, 0.7) <= kept <= confidence


@pytest.mark.parametrize("stature", [0.8, 1.3, 1.5, 1.9])
def test_short_and_tall_people_lose_nothing(rng, stature):
    street = Street(rng).walk()
    assert all(street.keeps(standing(160, height, stature=stature)) for height in (30, 60, 90))


def test_a_box_that_the_border_cuts_is_not_judged_by_its_height(rng):
    street = Street(rng).walk()
    assert street.keeps([100, 200, 130, 256])
    assert street.keeps([100, 5, 190, 240])  # a near adult, whose box ends short of the edge


def test_people_on_the_ground_neither_lose_confidence_nor_move_the_line(rng):
    street, lying = Street(rng).walk(8), [[x, 190 + x / 9, x + 90, 205 + x / 9] for x in range(10, 220, 10)]
    assert all(street.see([box], [0.8]).confidence.tolist() == [0.8] for box in lying)
    assert street.keeps(standing(160, 50)) and not street.keeps(LAMP)


@pytest.mark.parametrize("pitch", [-9, 9])
def test_a_wrong_pitch_in_the_camera_s_file_removes_nobody_who_shows_it(rng, pitch):
    street = Street(rng, road=replace(CAMERA, pitch=pitch).road((256, 320)))
    assert street.see([standing(160, 30)], [0.75]).confidence.tolist() == [0.75]
    assert street.keeps(standing(200, 35))


def test_the_other_people_in_a_frame_tell_its_pitch(rng):
    street, pitched = Street(rng).walk(), [standing(x, 35, HORIZON - 12) for x in (60, 120, 180, 240)]
    assert not street.keeps(pitched[0])
    for _ in range(4):
        found = street.see(pitched, [0.95, 0.95, 0.95, 0.6])
    assert found.confidence[-1] == 0.6


def test_a_new_slope_is_not_held_against_people_for_long_and_is_then_learned(rng):
    street, uphill = Street(rng).walk(100), standing(160, 40, HORIZON - 50)
    assert not street.keeps(uphill)
    assert street.walk(10, HORIZON - 50).keeps(uphill)
    assert street.walk(100, HORIZON - 50).keeps(uphill)
    assert not street.keeps(standing(160, 40))


def test_a_cut_starts_again_but_frames_that_always_differ_do_not(rng):
    steady, sparse = Street(rng).walk(), Street(rng)
    steady.picture = rng.random((32, 40))
    assert steady.keeps(LAMP)
    for _ in range(30):
        sparse.picture = rng.random((32, 40))
        sparse.walk(1)
    assert not sparse.keeps(LAMP)


def test_nothing_is_learned_from_unrelated_boxes_or_from_one_loiterer(rng):
    unrelated, loiterer = Street(rng), Street(rng)
    for step in range(100):
        height = rng.uniform(30, 90)
        unrelated.see(boxes.upright(rng.uniform(50, 200, (1, 2)), np.array([height])), [0.95])
        loiterer.see([standing(160, 50) + rng.normal(0, 1, 4)], [0.95])
        assert loiterer.keeps(LAMP) and (step < 20 or unrelated.keeps(LAMP))


def test_a_camera_s_road_serves_from_the_first_frame(rng):
    street = Street(rng, road=CAMERA.road((256, 320)))
    assert not street.keeps(LAMP)
    assert street.keeps(standing(160, 50))


def child_on_the_road():
    drive = ordinary_drive(1, CAMERA, 4)
    return map(replace(drive, people=[*drive.people, Person(32 + 0.5j, stature=1.0)]).image, np.arange(0, 3.6, 0.1))


def pitching_car():
    return map(ordinary_drive(2, CAMERA, 4, pitching=4).image, np.arange(0, 3.6, 0.1))


def hill():
    """The road ahead rises, which moves it and its people up the picture as a camera pitched down would."""
    drive = ordinary_drive(3, CAMERA, 4)
    for time in np.arange(0, 3.6, 0.1):
        yield replace(drive, camera=replace(CAMERA, pitch=np.interp(time, [2, 2.5], [0, 8]))).image(time)


@pytest.mark.parametrize("drive", [child_on_the_road, pitching_car, hill])
def test_synthetic_drives_lose_none_of_the_people_that_frames_alone_are_sure_of(drive):
    detector, images, sure, lowered = peddet.Detector(confidence=0), list(drive()), 0, 0
    for (_, alone), (_, found) in zip(detector.stream(images, scene=False), detector.stream(images), strict=True):
        people = alone.xyxy[alone.confidence >= 0.9].tolist()
        assert all(box in found.xyxy.tolist() for box in people)
        sure += len(people)
        lowered += found.confidence.sum() < alone.confidence.sum()
    assert sure > 30 and (lowered or drive is child_on_the_road)


def test_shipped_models_have_the_weight_that_training_gives():
    assert [load_model(name).scene_weight for name in SHIPPED] == [PIPELINES[name].scene_weight for name in SHIPPED]


def test_a_stored_model_has_no_weight(repository):
    assert load_model(repository / "tests" / "releases" / "format-2" / "accurate.npz").scene_weight == 0


def test_evaluate_scores_a_sequence_as_detect_sees_it(cli, rng):
    drive, times = ordinary_drive(1, CAMERA, 3), np.arange(0, 3, 0.15)
    floating = Drive(replace(CAMERA, pitch=10), 0, [Person(14, warmth=0.9)]).image(0)[:110, 140:180]
    Path("frames").mkdir()
    images, labels = [], []
    for index in rng.permutation(len(times)).tolist():  # the labels' order must not matter
        image = drive.image(times[index])
        if index > 12:
            image[:110, 140:180] = floating
        cv2.imwrite(f"frames/{index}.png", image)
        images.append({"id": index, "file_name": f"frames/{index}.png", "sequence": "drive"})
        ahead = [one for one in drive.people if drive.relative(one.place_at(times[index]), times[index]).real > 5]
        for box in boxes.to_xywh(np.array([drive.box(one, times[index]) for one in ahead])).tolist():
            if 0 < box[0] < 300:
                labels.append({"id": len(labels), "image_id": index, "category_id": 1, "bbox": box})
    coco = {"images": images, "annotations": labels, "categories": [{"id": 1, "name": "person"}]}
    Path("labels.json").write_text(json.dumps(coco))

    def miss_rate(*options):
        return json.loads(cli("evaluate", "labels.json", "--json", *options).out)["log_average_miss_rate"]

    for name, options in (("scene.jsonl", []), ("alone.jsonl", ["--no-scene"])):
        cli("detect", "frames", "-m", "classic", "--confidence", 0, "-o", name, *options)
    with_scene, alone = miss_rate("-m", "classic", "--scene"), miss_rate("-m", "classic")
    assert (with_scene, alone) == (miss_rate("--detections", "scene.jsonl"), miss_rate("--detections", "alone.jsonl"))
    assert with_scene < alone
    cli("evaluate", "labels.json", "--detections", "scene.jsonl", "--scene").assert_one_line("--scene", status=2)


@pytest.mark.parametrize(("model", "most"), [("accurate", 11.13), ("classic", 22.8)])
def test_the_scene_lowers_the_miss_rate_on_real_frames(cli, real_data, model, most):
    figures = json.loads(cli("evaluate", real_data / "thermal" / "val.json", "-m", model, "--scene", "--json").out)
    assert figures["log_average_miss_rate"] <= most < load_model(model).card["log_average_miss_rate"]["val"] - 0.5
