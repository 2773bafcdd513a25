"""The loop of docs/own-camera.md, on a synthetic drive."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from pycocotools.coco import COCO

import peddet
from peddet import boxes
from peddet.detection.storage import load_model
from peddet.evaluation import coco, labels
from peddet.runs import label, planning
from peddet.training import recipe
from peddet.training.synthetic.scenes import Scene


def counts(image):
    return image.astype(np.uint16) * 3 + 7000


def test_label_writes_pictures_twins_and_drafts(cli, tmp_path, scene, write_video, detector):
    images = [counts(scene.image(index)) for index in (0, 1, 0, 1, 20, 21, 40)]
    outcome = cli("label", write_video(tmp_path / "drive.mkv", images), "--every", 2, "-o", "set")
    assert "1 near-identical frame skipped" in outcome.err and "model-labelled" in outcome.err
    public = COCO("set/labels.json")
    assert "model-labelled" in public.dataset["info"]["description"]
    assert [(i["file_name"], i["sequence"]) for i in public.imgs.values()] == [
        (f"images/drive-00000{index}.png", "drive") for index in (0, 4, 6)
    ]
    assert cv2.imread("set/images/drive-000004.png", cv2.IMREAD_UNCHANGED).dtype == np.uint8
    frame = labels.read(Path("set")).frames[1]
    np.testing.assert_array_equal(frame.read(), images[4], strict=True)
    np.testing.assert_allclose(frame.people, detector(images[4]).xyxy, atol=0.06)


def test_label_adds_only_new_frames_to_a_set_and_rewrites_nothing(cli, tmp_path, scene, write_video):
    write_video(tmp_path / "drive.mkv", [counts(scene.image(20 * index)) for index in range(4)])
    cli("label", "drive.mkv", "-m", "classic", "--every", 2, "-o", "set")
    before = {path: path.read_bytes() for path in Path("set").rglob("*.*")}
    assert "2 frames skipped" in cli("label", "drive.mkv", "-m", "classic", "--every", 1, "-o", "set").err
    assert all(path.read_bytes() == content for path, content in before.items())
    frames = sorted(labels.read(Path("set")).frames, key=lambda frame: frame.path.name)
    assert len(frames) == 4 and {frame.sequence for frame in frames} == {"drive"}
    for index, frame in enumerate(frames):
        np.testing.assert_array_equal(frame.read(), counts(scene.image(20 * index)), strict=True)
    Path("set/labels.json").unlink()
    cli("label", "drive.mkv", "-o", "set").assert_one_line("set", "no labels.json", status=2)


def test_a_folder_of_stills_is_not_thinned(cli):
    Path("stills").mkdir()
    for seed in range(3):
        cv2.imwrite(f"stills/{seed}.png", Scene(seed).image(0))
    assert cli("label", "stills", "-m", "classic", "-o", "set").err.startswith("3 frames")


def test_the_doubtful_frame_is_the_one_in_which_people_flicker(cli, tmp_path, scene, write_video):
    images = [scene.image(index) for index in range(16)]
    images[9] = Scene(1, walkers=0).image(9)
    write_video(tmp_path / "drive.mkv", images)
    for _ in range(2):
        assert cli("label", "drive.mkv", "-m", "classic", "--doubtful", 1, "-o", "set").status == 0
    assert [path.name for path in Path("set/images").iterdir()] == ["drive-000009.png"]
    (second,) = Path("set/batch-2/images").iterdir()
    assert abs(int(second.stem[-6:]) - 9) >= 2


def test_a_box_at_even_odds_is_the_most_doubtful():
    frames = [peddet.Detections(np.array([[0.0, 0, 20, 50]]), np.array([p])) for p in (0.99, 0.5, 0.05)]
    doubts = label.doubts(enumerate(frames), are_consecutive=True)
    assert sorted(doubts, key=doubts.get) == [0, 2, 1]


def test_doubtful_frames_are_spread_within_a_drive_and_over_the_drives():
    hard = {index: 3 - abs(index - 500) / 1000 for index in range(1000)}
    easy = {index: 1.5 * (index % 200 == 0) for index in range(1000)}
    first, second = label.most_doubtful([hard, easy], 10, [[], [400]])
    assert len(first) + len(second) == 10 and 500 in first and np.diff(first).min() > 40
    assert len(second) >= 2 and set(second) <= {0, 200, 600, 800}


def test_the_page_s_commands_adapt_a_model_that_still_knows_what_it_knew(cli, repository, write_video, monkeypatch):
    small = {"views": 150, "template_rounds": 2, "mining_rounds": 1, "rows": 300, "population": 8, "generations": 2}
    monkeypatch.setitem(recipe.PRESETS, "adapt", small)
    monkeypatch.setattr(planning, "BEST_SHIPPED", "classic")  # which is quicker, and has a segmenter that may move
    scenes = [Scene(seed) for seed in range(200, 248)]
    write_video(Path("drive.mkv"), [counts(scene.image(0)) for scene in scenes])

    page = (repository / "docs" / "own-camera.md").read_text()
    said = ""
    for command in re.findall(r"^peddet (.*?)(?: +#.*)?$", page, re.MULTILINE):
        outcome = cli(*shlex.split(command.replace("--every 30", "--every 1")))
        assert outcome.status == 0, outcome.err
        said += outcome.err
        if command.startswith("label"):  # corrected by the scenes' truth, with a habit of roomy boxes
            drafts = coco.read_labels(Path("set/labels.json"))
            frames = [
                replace(frame, people=boxes.moved(people, np.array([[0.0, 0.1, 0.35]])), ignored=ignored)
                for frame, (people, ignored) in zip(drafts.frames, (scene.labels(0) for scene in scenes), strict=True)
            ]
            coco.write_labels(replace(drafts, frames=frames, model_labelled=False))
    for words in ("classic is adapted to this set", "blocks of time", "raw twins", "Kept: moving the boxes"):
        assert words in said
    before, after = map(float, re.findall(r"extern, the miss rate goes from (.*?)% to (.*?)%", said)[0])
    assert after < before - 20
    assert "better" not in said  # extern has too few frames for an interval
    assert "Kept: moving the boxes" in Path("my-camera/report.html").read_text()
    assert len(peddet.Detector("my-camera/model.npz")(Scene(1).image(0))) == 3
    adapted = load_model("my-camera/model.npz")
    assert adapted.card["changes"]["moving the boxes"]["kept"]
    assert "moving the segmenter" not in adapted.card["changes"]  # one recording is too few for that
    assert cli("select", "my-camera", "-o", "again.npz").status == 0
    np.testing.assert_array_equal(load_model("again.npz").pipeline.refinement, adapted.pipeline.refinement)

    assert "trained on" not in cli("evaluate", "my-camera/splits/extern.json", "-m", "my-camera/model.npz").err
    count = len(json.loads(Path("my-camera/splits/train.json").read_text())["images"])
    assert f"was trained on {count} of these 48" in cli("evaluate", "set", "-m", "my-camera/model.npz").err
