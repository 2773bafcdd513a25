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
from peddet.runs import planning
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
    cli("label", "drive.mkv", "-o", "set").assert_one_line("set", "already has labels.json", status=2)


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
    assert "3 recordings" in adapted.card["changes"]["moving the segmenter"]["reason"]
    assert cli("select", "my-camera", "-o", "again.npz").status == 0
    np.testing.assert_array_equal(load_model("again.npz").pipeline.refinement, adapted.pipeline.refinement)

    assert "trained on" not in cli("evaluate", "my-camera/splits/extern.json", "-m", "my-camera/model.npz").err
    count = len(json.loads(Path("my-camera/splits/train.json").read_text())["images"])
    assert f"was trained on {count} of these 48" in cli("evaluate", "set", "-m", "my-camera/model.npz").err
