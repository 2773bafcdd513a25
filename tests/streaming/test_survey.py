"""Turned cameras, small people and frames that hold more than a thermal picture, on synthetic footage."""

import json
import warnings

import cv2
import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.sources.heat.pixels import rotated, rotated_boxes
from peddet.training.synthetic.drives import Drive, Person

CAMERA = peddet.Camera(height=1.2, focal_length=375, pitch=1.0, size=(320, 256))


def streamed(detector, source, **options):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        results = [found for _, found in detector.stream(source, **options)]
    return results, [str(notice.message) for notice in said]


def painted(xyxy, shape):
    mask = np.zeros(shape, np.uint8)
    for x1, y1, x2, y2 in xyxy.round().astype(int):
        mask[y1:y2, x1:x2] = 1
    return mask


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_boxes_turn_as_pictures_do(degrees):
    box = np.array([[1.0, 2, 4, 9]])
    expected = np.rot90(painted(box, (10, 6)), -degrees // 90)
    assert (rotated(painted(box, (10, 6)), degrees) == expected).all()
    assert (painted(rotated_boxes(box, (10, 6), degrees), expected.shape) == expected).all()


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_named_rotation_changes_only_the_pixels_of_the_boxes(degrees, scene):
    images = [scene.image(k) for k in range(6)]
    crop, exclude = np.array([[6.0, 10, 316, 250]]), peddet.Detector()(images[0]).xyxy[:1].round()

    def results(turn):
        regions = [boxes.to_xywh(rotated_boxes(one, (256, 320), -turn))[0].astype(int) for one in (crop, exclude)]
        detector = peddet.Detector(camera=CAMERA, rotate=turn, crop=regions[0], exclude=regions[1:])
        return streamed(detector, [np.rot90(image, turn // 90) for image in images], track=True, fps=25)

    (upright, _), (turned, said) = results(0), results(degrees)
    assert len(upright[-1]) == 2 and not said
    assert turned[-1].xyxy == pytest.approx(rotated_boxes(upright[-1].xyxy, (256, 320), -degrees))
    assert turned[-1].distance == pytest.approx(upright[-1].distance)


@pytest.mark.parametrize("model", ["accurate", "classic"])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_turned_camera_is_noticed_and_searched_upright(model, degrees, scene):
    images = [scene.image(k) for k in range(3)]
    results, said = streamed(peddet.Detector(model), [np.rot90(image, degrees // 90) for image in images])
    assert [f"--rotate {degrees} " in notice for notice in said] == [True] * bool(degrees)
    for image, found in zip(images, results, strict=True):
        expected = rotated_boxes(peddet.Detector(model)(image).xyxy, (256, 320), -degrees)
        assert boxes.iou(expected, found.xyxy).max(axis=1).min() > 0.99


def test_one_walker_is_enough_under_a_sky_and_a_file_loses_no_frame(detector, write_video, tmp_path):
    walk = Drive(CAMERA, 0, [Person(8 + 1j, velocity=-1.4j)])
    video = write_video(tmp_path / "a.mkv", [np.rot90(walk.image(k / 10)) for k in range(10)])
    results, (notice,) = streamed(detector, video)
    assert "--rotate 90 " in notice and [(len(found), found.view.rotation) for found in results] == [(1, 90)] * 10


@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("ground", ["a road", "a floor"])
def test_one_person_who_lies_down_turns_nothing_though_the_camera_moves(ground, degrees, detector, rng):
    person = rotated(Drive(CAMERA, 0, [Person(8 + 0j)]).image(0)[85:185, 135:185], degrees)
    images = []
    for k in range(8):
        image = Drive(CAMERA, 0, []).image(k) if ground == "a road" else rng.integers(70, 76, (256, 320), np.uint8)
        place = image[120 + 5 * k :, 100:][: len(person), : person.shape[1]]
        place[person > 110] = person[person > 110]
        images.append(image)
    assert not [notice for notice in streamed(detector, images)[1] if "--rotate" in notice]


def test_each_still_of_a_folder_is_turned_for_itself(detector, scene, tmp_path):
    for name, quarters in (("1", 1), ("2", 0)):
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.rot90(scene.image(0), quarters))
    results, (notice,) = streamed(detector, tmp_path)
    assert "1.png" in notice and [len(found) for found in results] == [3, 3]


def test_the_command_takes_a_rotation(cli, scene, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.rot90(scene.image(0)))
    outcome = cli("detect", "a.png", "--rotate", 90, "-o", "-")
    assert len(json.loads(outcome.out)["detections"]) == 3 and "--rotate" not in outcome.err
    assert "90, 180 or 270" in cli("detect", "a.png", "--rotate", 45).err


def test_people_who_are_too_small_draw_a_line_with_the_setting_that_finds_them():
    places = [complex(27 + k, 2.2 * (k - 4.5)) for k in range(10)]  # 24 px tall down to 18
    image = Drive(CAMERA, 0, [Person(place) for place in places]).image(0)
    (found,), (notice,) = streamed(peddet.Detector("classic"), [image])
    height = int(notice.split("--min-height ")[1].split()[0])
    (more,), said = streamed(peddet.Detector("classic", min_height=height), [image])
    assert 2 * len(found) < len(more) and not said


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("thermal_is_first", [True, False])
def test_beside_a_visible_picture_each_person_is_counted_once(axis, thermal_is_first, detector, scene, rng):
    image = scene.image(0)
    tint = cv2.resize(rng.integers(60, 120, (4, 5, 3), np.uint8), image.shape[::-1])
    halves = [np.dstack([image] * 3), cv2.add(np.dstack([image // 2] * 3), tint)]
    (found,), (notice,) = streamed(detector, [np.concatenate(halves[:: 1 if thermal_is_first else -1], axis)])
    offset = (not thermal_is_first) * np.array([[0, 256], [320, 0]][axis] * 2)
    assert found.xyxy == pytest.approx(detector(image).xyxy + offset)
    assert f"--crop {offset[0]},{offset[1]},320,256" in notice


def test_two_grey_pictures_draw_advice_to_keep_one(detector, scene):
    _, (notice,) = streamed(detector, [np.hstack([scene.image(0), scene.image(0) // 2 + 100])])
    assert "--crop 0,0,320,256 or --crop 320,0,320,256" in notice


def test_a_recorded_screen_has_no_isotherm(detector, scene):
    screen = np.full((360, 480, 3), 240, np.uint8)
    screen[:20], screen[40:296, 20:340] = (170, 90, 20), scene.image(0)[..., None]
    _, (notice,) = streamed(detector, [screen])
    assert "--crop" in notice and "isotherm" not in notice


def test_each_still_gets_its_own_palette(detector, scene, tmp_path):
    image = scene.image(0)
    cv2.imwrite(str(tmp_path / "1.png"), cv2.applyColorMap(image, cv2.COLORMAP_JET))
    cv2.imwrite(str(tmp_path / "2.png"), cv2.applyColorMap(image // 12 + 180, cv2.COLORMAP_JET) + np.uint8([20, 0, 0]))
    assert streamed(detector, tmp_path)[1][1] == streamed(detector, tmp_path / "2.png")[1][0]
