"""`evaluate --by` and `--camera`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from peddet import boxes
from peddet.datasets import coco
from peddet.datasets.labelled import LabelledFrame, LabelledSet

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
