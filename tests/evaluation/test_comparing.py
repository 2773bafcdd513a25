import json
from pathlib import Path

import numpy as np
import pytest

from peddet import boxes
from peddet.evaluation import coco, curve
from peddet.evaluation.curve import Curve, Matches
from peddet.report.evaluation import reliability


def attempts(rng, skill):
    """60 frames of 3 people and 3 false alarms."""
    person = np.array([0, 1, 2, -1, -1, -1])
    return [Matches(rng.normal(skill * (person >= 0)), np.zeros((6, 4)), person, np.zeros((3, 4))) for _ in range(60)]


def test_resampling_equals_scoring_the_drawn_sequences_themselves(rng):
    matches, names = attempts(rng, 2), np.arange(60) // 10
    times = np.random.default_rng(0).multinomial(6, [1 / 6] * 6, curve.DRAWS)
    plain = [[one for one, name in zip(matches, names, strict=True) for _ in range(t[name])] for t in times[:5]]
    expected = [100 * Curve.of(drawn).log_average_miss_rate() for drawn in plain]
    np.testing.assert_allclose(curve.resampled_miss_rates(matches, names)[:5], expected)


def test_the_interval_is_paired(rng):
    weak, strong = attempts(rng, 1), attempts(rng, 3)
    assert curve.paired_interval(weak, weak, np.arange(60) // 5) == (0, 0)
    low, high = curve.paired_interval(weak, strong, ["one drive"] * 60)
    assert low < high < 0


def test_true_chances_are_reliable_and_squared_ones_are_not(rng):
    chance = rng.random(50_000)
    is_hit = rng.random(50_000) < chance
    true, squared = (reliability(Curve(scores, is_hit, 1, 1)) for scores in (chance, chance**2))
    np.testing.assert_allclose(true[:, 1], true[:, 0], atol=0.02)
    np.testing.assert_allclose(squared[:, 1], np.sqrt(squared[:, 0]), atol=0.02)


@pytest.fixture
def stored(cli, sample_labels):
    """The default model's detections in each form, with the frames out of order and a car among them."""
    frames = coco.read_labels(sample_labels / "test.json").frames
    cli(
        "detect",
        "-m",
        "classic",
        *(frame.path for frame in frames[::-1]),
        "--confidence",
        0,
        "-o",
        "own.json",
        "-o",
        "r.jsonl",
    )
    Path("yolo").mkdir()
    by_id = []
    for frame, line in zip(frames[::-1], Path("r.jsonl").read_text().splitlines(), strict=True):
        rows = ["2 0.5 0.5 0.1 0.2 0.99"]
        by_id.append({"image_id": frame.id, "category_id": 3, "bbox": [9, 9, 30, 60], "score": 0.99})
        for one in json.loads(line)["detections"]:
            box = np.array([one["box"]])
            shares = np.r_[boxes.centres(box)[0], boxes.to_xywh(box)[0, 2:]] / (frame.size * 2)
            rows.append(f"0 {' '.join(map(str, shares))} {one['confidence']}")
            by_id.append(
                {**by_id[-1], "category_id": 1, "bbox": boxes.to_xywh(box)[0].tolist(), "score": one["confidence"]}
            )
        Path(f"yolo/{frame.path.stem}.txt").write_text("\n".join(rows))
    Path("coco.json").write_text(json.dumps(by_id))
    return ["own.json", "r.jsonl", "yolo", "coco.json"]


def test_every_form_of_detections_scores_as_the_model(cli, sample_labels, stored):
    arguments = ["evaluate", sample_labels / "test.json", "-m", "classic", *(f"--detections={name}" for name in stored)]
    model, *others = map(json.loads, cli(*arguments, "--json").out.splitlines())
    for figures in others:
        assert figures["ap50"] == pytest.approx(model["ap50"], abs=1e-9)
        assert figures["difference"] == {"log_average_miss_rate": 0, "interval": [0, 0]}
    table = cli(*arguments, "--reliability", "r.png").out.partition("compared")[2]
    assert [line.split()[0] for line in table.splitlines()[1:]] == ["classic", *stored]


def test_detections_of_other_frames_are_refused_by_name(cli, sample_labels, stored):
    for name in stored[:3]:
        cli("evaluate", sample_labels / "val.json", "--detections", name).assert_one_line(name, "no frame named 'synth")
