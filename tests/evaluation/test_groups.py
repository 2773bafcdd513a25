"""`evaluate --by` and `--camera`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from peddet import boxes
from peddet.evaluation import coco, summary
from peddet.evaluation.curve import Protocol
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.evaluation.summary import FrameDetections

CAMERA = "height = 1.2\nfocal_length = 1500\nsize = [640, 512]\n"


def standing(*metres):
    """People of 1.7 m, side by side, through that level pinhole camera."""
    ahead = np.array(metres, float)
    heights, feet = 1500 * 1.7 / ahead, 256 + 1500 * 1.2 / ahead
    return boxes.upright(np.column_stack([90 + 140 * np.arange(len(ahead)), feet - heights / 2]), heights)


@pytest.fixture
def evaluate(cli):
    """Two drives past people at 9, 25, 45 and 60 m. In the second, only the nearer two are found."""
    people = standing(9, 25, 45, 60)
    frames = [
        LabelledFrame(k, Path(f"{drive}-{k}.png").absolute(), people, people[:0], (640, 512), "city", drive)
        for k, drive in enumerate(["dry", "dry", "fog", "fog"], 1)
    ]
    coco.write_labels(LabelledSet(Path("labels.json"), frames))
    found = [(frame.id, box) for frame in frames for box in people[: 2 if frame.sequence == "fog" else 4]]
    rows = [{"image_id": k, "category_id": 1, "bbox": boxes.to_xywh(b[None])[0].tolist(), "score": 1} for k, b in found]
    Path("found.json").write_text(json.dumps(rows))
    Path("car.toml").write_text(CAMERA)
    return lambda *options: cli("evaluate", "labels.json", "--detections", "found.json", *options)


def people_and_misses(groups):
    return {name: (row["people"], row["miss_rate_at_0.1_fppi"]) for name, row in groups.items()}


def test_by_sequence(evaluate):
    figures = json.loads(evaluate("--by", "sequence", "--json").out)
    assert people_and_misses(figures["by_sequence"]) == {"dry": (8, 0), "fog": (8, 50)}
    assert "fog" in evaluate("--by", "sequence").out and "fog" not in evaluate("--by", "dataset").out
    assert "by_sequence" not in evaluate("--json").out


def test_two_data_sets_may_name_a_sequence_alike(evaluate):
    truth = coco.read_labels(Path("labels.json"))
    coco.write_labels(replace(truth, frames=[replace(f, dataset=f.sequence, sequence="01") for f in truth.frames]))
    figures = json.loads(evaluate("--by", "sequence", "--json").out)
    assert people_and_misses(figures["by_sequence"]) == {"dry/01": (8, 0), "fog/01": (8, 50)}


def test_by_distance(evaluate):
    outcome = evaluate("--camera", "car.toml", "--json")
    figures = json.loads(outcome.out)
    assert people_and_misses(figures.pop("by_distance")) == {
        "0-10 m": (4, 0),
        "10-20 m": (0, None),
        "20-30 m": (4, 0),
        "30-50 m": (4, 50),
        "50-80 m": (4, 50),
        "80+ m": (0, None),
    }
    assert figures == json.loads(evaluate("--json").out) and "doubtful" not in outcome.err


def test_a_camera_that_does_not_fit_the_labels(evaluate):
    Path("car.toml").write_text(CAMERA + "pitch = -3\n")
    outcome = evaluate("--camera", "car.toml", "--json")
    assert "distances are doubtful" in outcome.err
    assert json.loads(outcome.out)["by_distance"]["no distance"]["people"] == 12
    Path("car.toml").write_text(CAMERA.replace("512", "360"))
    evaluate("--camera", "car.toml").assert_one_line("car.toml", "640x360")


def test_a_sequence_s_figures_are_those_of_its_frames_alone(cli, sample_labels):
    truth = coco.read_labels(sample_labels / "test.json")
    name = truth.frames[0].sequence
    own = [frame for frame in truth.frames if frame.sequence == name]
    coco.write_labels(replace(truth, path=Path("one.json"), frames=own))
    alone = json.loads(cli("evaluate", "one.json", "-m", "paper", "--json").out)
    whole = json.loads(cli("evaluate", truth.path, "-m", "paper", "--by", "sequence", "--json").out)
    assert len(whole["by_sequence"]) > 1 and whole["by_sequence"][name].items() <= alone.items()
    assert "missed %" in cli("evaluate", "-m", "classic", "one.json", "--by", "sequence").out


@pytest.mark.parametrize("name", ["rows.csv", "ROWS.TSV", "rows.txt"])
def test_a_table_is_sent_to_predict(cli, name):
    Path(name).write_text("dose,label\n1,yes\n")
    outcome = cli("evaluate", name, "--model", "model.npz")
    outcome.assert_one_line(name, f"peddet predict MODEL {name}")
    assert "COCO" not in outcome.err
    cli("evaluate", "absent.csv").assert_one_line("no such file")


def test_by_kind_goes_by_the_attribute_and_else_by_the_class(evaluate):
    assert "has one kind of person" in evaluate("--by", "kind").err
    document = json.loads(Path("labels.json").read_text())
    document["categories"].append({"id": 2, "name": "cyclist"})
    for number, annotation in enumerate(document["annotations"]):
        if number % 4 == 2:
            annotation["category_id"] = 2
        if number % 4 in (1, 3):
            annotation["attributes"] = {"Kind": "pram" if number < 8 else "Pram "}
    Path("labels.json").write_text(json.dumps(document))
    both = ("--person", "person", "--person", "cyclist", "--by", "kind")
    expected = {"pram": (8, 25), "person": (4, 0), "cyclist": (4, 50)}
    assert people_and_misses(json.loads(evaluate(*both, "--json").out)["by_kind"]) == expected
    assert "\n  cyclist " in evaluate(*both).out

    coco.write_labels(coco.read_labels(Path("labels.json"), ["person", "cyclist"]))  # as a run stores its splits
    assert people_and_misses(json.loads(evaluate("--by", "kind", "--json").out)["by_kind"]) == expected


@pytest.mark.parametrize(
    ("box", "found"),
    [
        ([100, 100, 141, 200], True),  # at one end of the label, so no match
        ([84, 100, 125, 200], True),  # 61% inside
        ([83, 100, 124, 200], False),
        ([110, 139, 135, 200], True),  # 61% as tall
        ([110, 141, 135, 200], False),
    ],
)
def test_someone_in_a_wide_label_is_loosely_found(box, found):
    frame = LabelledFrame(1, Path("a.png"), np.array([[100.0, 100, 220, 200]]), np.empty((0, 4)), kinds=("rider",))
    kinds = summary.groups_by_kind([frame], Protocol())
    output = [FrameDetections(frame, np.array([box], float), np.array([0.5]))]
    low, high = (summary.by_kind(output, kinds, Protocol(), t)["rider"]["at_threshold"] for t in (0.5, 0.6))
    assert (low["miss_rate"], low["loosely_found"], high["loosely_found"]) == (100, 100 * found, 0)
