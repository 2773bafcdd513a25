import json
import shutil
from pathlib import Path

import cv2
import pytest

from peddet.detection.pipeline import Pipeline
from peddet.evaluation import coco


def test_sample_then_detect_then_evaluate(cli, repository):
    assert "synthetic" in cli("sample", "try").err
    assert "120 frames" in cli("detect", "-m", "classic", "try", "-o", "r.jsonl").err
    assert Path("try/labelled/val.json").read_text() == (repository / "sample_data/labelled/val.json").read_text()
    outcome = cli("evaluate", "try/labelled/val.json", "-m", "classic", "-m", "paper", "--plot", "curve.png")
    for words in ("(synthetic)", "30 px or taller", "0.41 x height", "candidate recall", "50-80 px", "\npaper"):
        assert words in outcome.out
    assert cv2.imread("curve.png").std() > 10
    cli("sample", "try").assert_one_line("already exists", status=2)


def test_a_model_and_its_saved_results_score_alike(cli, sample_labels):
    labels = sample_labels / "test.json"
    cli(
        "detect",
        "-m",
        "classic",
        *(frame.path for frame in coco.read_labels(labels).frames),
        "--confidence",
        0,
        "-o",
        "r.json",
    )
    outcome = cli("evaluate", labels, "--model", "classic", "--detections", "r.json", "--json")
    model, saved = map(json.loads, outcome.out.splitlines())
    assert saved["ap50"] == pytest.approx(model["ap50"], abs=1e-3)
    assert model["ap50"] > 0.8
    assert (saved["name"], saved["candidate_recall"]) == ("r.json", None)


def test_evaluate_refuses_what_it_cannot_score(cli, sample_labels):
    cli("evaluate", "absent.json").assert_one_line("absent.json", "no such file")
    cli("evaluate", sample_labels / "val.json", "--ignore-under", 999).assert_one_line("val.json", "no people")
    cli("evaluate", shutil.copy(sample_labels / "val.json", ".")).assert_one_line("val.json", "images are missing")
    assert cli("evaluate", "-m", "classic", "val.json", "--aspect", "wide").status == 2


def test_info_describes_the_shipped_models(cli):
    accurate, classic, paper = cli("info").out.split("\n\n")
    assert "people from 28 px" in classic and "people from 20 px" in paper and "pipeline: accurate" in accurate
    assert cli("info", "paper").out == paper


def test_benchmark_lists_every_stage(cli):
    report = cli("benchmark", "--size", "160x120", "--frames", 3, "--model", "classic").out
    for words in ("160x120", "synthetic", "median", "99th", "tone", "segmentation", "descriptor", "svm", "whole call"):
        assert words in report
    assert cli("benchmark", "--size", "big").status == 2


def test_benchmark_times_what_detects_flags_ask_for(cli, tmp_path, monkeypatch):
    searches, propose = [], Pipeline.propose

    def recording(pipeline, image):
        searches.append((image.shape, pipeline.min_height, pipeline.max_candidates))
        return propose(pipeline, image)

    monkeypatch.setattr(Pipeline, "propose", recording)
    (tmp_path / "car.toml").write_text("height = 1.5\nfocal_length = 200\n")
    small = ("benchmark", "--size", "160x120", "--frames", 2, "--model", "classic")
    flags = ("--min-height", 40, "--max-candidates", 7, "--crop", "10,0,100,110", "--camera", "car.toml")
    assert cli(*small, *flags).status == 0
    assert searches[-4:] == [((110, 100), 40, 7)] * 4
    cli(*small, "--crop", "0,0,640,512").assert_one_line("--crop", "160x120", status=2)
