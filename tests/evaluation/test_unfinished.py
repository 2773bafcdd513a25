from dataclasses import replace

import pytest

from peddet.evaluation import coco
from peddet.training import splits


@pytest.fixture
def truth(sample_labels):
    return coco.read_labels(sample_labels / "test.json")


def without_labels(truth, path, count):
    """With the last frames that show people not labelled yet."""
    last = [frame for frame in truth.frames if len(frame.people)][-count:]
    frames = [replace(f, people=f.people[:0], ignored=f.people[:0]) if f in last else f for f in truth.frames]
    return replace(truth, path=path, frames=frames, synthetic=False)


def test_evaluate_counts_frames_with_sure_detections_and_no_label(cli, truth, tmp_path):
    assert "no label" not in cli("evaluate", truth.path, "-m", "classic").err
    coco.write_labels(without_labels(truth, tmp_path / "half.json", 4))
    cli("detect", "-m", "classic", *(frame.path for frame in truth.frames), "--confidence", 0, "-o", "r.jsonl")
    assert "half.json: 4 of its" in cli("evaluate", "half.json", "-m", "classic").err
    assert "not labelled yet" in cli("evaluate", "half.json", "--detections", "r.jsonl").err


def test_a_run_says_so_before_it_trains(truth, sample_labels, tmp_path, caplog):
    caplog.set_level("INFO", "peddet")
    labels = {**splits.load(sample_labels, 30), "test": without_labels(truth, tmp_path / "half.json", 4)}
    splits.check_finished(labels)
    (line,) = caplog.messages
    assert "half.json: 4 of its" in line
