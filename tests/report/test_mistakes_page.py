import json
import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from peddet import boxes
from peddet.evaluation import coco
from peddet.evaluation.curve import Protocol, match
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.evaluation.mistakes import Cause, Mistake
from peddet.report import evaluation
from peddet.training.synthetic.scenes import Scene


@pytest.fixture
def spoiled(sample_labels, tmp_path):
    """The sample's labels, with one left out, one shifted and one on the empty road. Gives those three frames."""
    truth = coco.read_labels(sample_labels / "test.json")
    frames = list(truth.frames)
    first, second, third = [k for k, frame in enumerate(frames) if (boxes.heights(frame.people) > 45).any()][:3]
    people = frames[first].people
    frames[first] = replace(frames[first], people=np.delete(people, boxes.heights(people).argmax(), axis=0))
    people = frames[second].people.copy()
    tallest = boxes.heights(people).argmax()
    people[tallest] = boxes.moved(people[[tallest]], np.array([[0.2, 0, 0]]))
    frames[second] = replace(frames[second], people=people)
    frames[third] = replace(frames[third], people=np.vstack([frames[third].people, [5, 205, 25, 250]]))
    coco.write_labels(replace(truth, frames=frames, path=tmp_path / "spoiled.json"))
    return [str(frames[k].path.resolve()) for k in (first, second, third)]


def test_errors_in_the_labels_come_first(cli, spoiled, page_at):
    assert "wrote m.html" in cli("evaluate", "-m", "classic", "spoiled.json", "--mistakes", "m.html").err
    page = page_at("m.html")
    first = {(caption["file"], caption["cause"]) for caption in page.captions()[:2]}
    assert first == {(spoiled[0], "no label"), (spoiled[1], "badly placed")}
    # A label on nobody cannot be told from one on a faint person, so it is shown as a miss.
    assert (spoiled[2], "never proposed") in {(caption["file"], caption["cause"]) for caption in page.captions()}
    assert page.html.count("Check these labels") == 1
    assert set(re.findall(r'(?:src|href)="(.{5})', page.html)) == {"data:"} and "(synthetic)" in page.html


def test_each_cause_has_an_option_and_each_mistake_is_listed_by_name(cli, spoiled, page_at, monkeypatch):
    monkeypatch.setattr(evaluation.Gallery, "pictures", lambda gallery: [])
    cli("evaluate", "-m", "classic", "spoiled.json", "--mistakes", "m.html")
    page = page_at("m.html")
    remedies = {row[0]: row[-1] for row in page.rows("causes")}
    assert "--min-height" in remedies["never proposed"] and "--confidence" in remedies["no label"]
    listed = {(row[-1], row[0]) for row in page.rows("every-mistake")}
    assert listed >= set(zip(spoiled, ("no label", "badly placed", "never proposed"), strict=True))


@pytest.fixture
def faint_figure_in_the_sky(tmp_path):
    """Labels of a synthetic street. Once walkers have shown the ground, a labelled person appears far above it."""
    frames, scene, (x1, y1, x2, y2) = [], Scene(3, walkers=4), Scene(1).labels(0)[0][0].astype(int)
    figure = Scene(1).image(0)[y1 - 4 : y2 + 4, x1 - 6 : x2 + 6]
    (tmp_path / "frames").mkdir()
    for index in range(16):
        image, (people, ignored) = scene.image(10 * index), scene.labels(10 * index)
        if index >= 8:
            place = image[2 : 2 + len(figure), 100 : 100 + figure.shape[1]]
            share = 0.2 + 0.07 * (index - 8)
            place[:] = share * figure + (1 - share) * place
            people = np.vstack([people, [106, 6, 106 + x2 - x1, 6 + y2 - y1]])
        cv2.imwrite(str(path := tmp_path / "frames" / f"{index:02d}.png"), image)
        frames.append(LabelledFrame(index + 1, path, people, ignored, sequence="street"))
    coco.write_labels(LabelledSet(tmp_path / "labels.json", frames))


@pytest.mark.parametrize("options", [(), ("--scene",)])
def test_the_counts_at_each_confidence_are_those_of_detect(cli, faint_figure_in_the_sky, page_at, options):
    cli("evaluate", "-m", "classic", "labels.json", "--mistakes", "m.html", *options)
    page, truth = page_at("m.html"), coco.read_labels(Path("labels.json"))
    causes = {row[0] for row in page.rows("causes")}
    assert ("off the ground" in causes) == bool(options) and "suppressed" not in causes
    command = re.search('<code id="command">peddet (.*?)</code>', page.html)[1].split()
    assert len(page.rows("confidences")) > 2
    for confidence, misses, false_alarms in page.rows("confidences"):
        lines = cli(*command, "frames", "-m", "classic", "--confidence", confidence, "-o", "-").out.splitlines()
        found = [np.reshape([one["box"] for one in json.loads(line)["detections"]], (-1, 4)) for line in lines]
        matches = [match(f, own, np.ones(len(own)), Protocol()) for f, own in zip(truth.frames, found, strict=True)]
        assert int(false_alarms) == sum((one.person < 0).sum() for one in matches)
        assert int(misses) == sum(len(one.people) - (one.person >= 0).sum() for one in matches)


def test_stored_detections_get_a_section_with_the_causes_that_can_be_known(cli, spoiled, page_at):
    frames = coco.read_labels(Path("spoiled.json")).frames
    rows = [
        {"image_id": frame.id, "category_id": 1, "bbox": box.tolist(), "score": 0.6}
        for frame in frames[1:]
        for box in boxes.to_xywh(frame.people)
    ]
    Path("most.json").write_text(json.dumps(rows))
    Path("none.json").write_text("[]")
    cli("evaluate", "spoiled.json", "--detections", "most.json", "--detections", "none.json", "--mistakes", "m.html")
    page = page_at("m.html")
    people = [int((boxes.heights(frame.people) >= 30).sum()) for frame in frames]
    assert re.findall("<h2>(.*?)</h2>", page.html) == ["most.json", "none.json"]
    text = page.words(page.html)
    assert f"0.600, where its F1 score is best, it misses {people[0]} of {sum(people)} people and gives 0 false" in text
    assert f"no boxes, so it misses {sum(people)} of" in text
    assert {caption["cause"] for caption in page.captions()} == {"no box"}


def test_the_page_is_html_and_replaces_no_input(cli, spoiled):
    cli("evaluate", "spoiled.json", "--mistakes", "m.png").assert_one_line("m.png", ".html", status=2)
    Path("link.html").symlink_to("spoiled.json")
    cli("evaluate", "spoiled.json", "--mistakes", "link.html").assert_one_line("never overwritten", status=2)


def test_a_picture_is_centred_on_its_box_in_a_frame_of_raw_counts(tmp_path):
    image = np.full((120, 160), 7000, np.uint16)
    image[70:110, 130:146] = 7400
    cv2.imwrite(str(tmp_path / "raw.png"), image)
    box = np.array([130.0, 70, 146, 110])
    frame = LabelledFrame(1, tmp_path / "raw.png", box[None], np.zeros((0, 4)))
    jpeg = evaluation.picture(Mistake(frame, Cause.NEVER_PROPOSED, box, None, None))
    drawn = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).astype(int)
    white, green = np.argwhere(drawn.min(axis=2) > 200), np.argwhere(drawn[..., 1] - drawn[..., 2] > 80)
    np.testing.assert_allclose(white.mean(axis=0), len(drawn) / 2, atol=1.5)
    np.testing.assert_allclose([green.min(axis=0), green.max(axis=0)], [white.min(axis=0), white.max(axis=0)], atol=5)
