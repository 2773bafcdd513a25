import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import peddet
from peddet import modelfile

STORED = Path(__file__).parent / "format-1"
MODELS = {"run": "run/model.npz", "adapted": "adapted.npz", "accurate": "accurate.npz", "paper": "paper.npz"}
MODELS |= {"gated-run": "gated-run/model.npz", "nested": "nested.npz"}


@pytest.fixture
def stored(repository, tmp_path):
    """A copy from which the run's labels still reach the sample frames."""
    shutil.copytree(repository / "sample_data", tmp_path / "sample_data")
    return Path(shutil.copytree(STORED, tmp_path / STORED.relative_to(repository)))


def assert_detects_as_stored(model, name, repository):
    lines = (STORED / f"{name}.jsonl").read_text().splitlines()
    frames = peddet.Detector(model).stream(repository / "sample_data" / "synthetic-street.mp4")
    agreed = total = 0
    for line, (_, found) in zip(lines, frames, strict=True):
        then = np.reshape([[*one["box"], one["confidence"]] for one in json.loads(line)["detections"]], (-1, 1, 5))
        now = np.column_stack([found.xyxy, found.confidence])
        agreed += (abs(then - now) <= (0.1, 0.1, 0.1, 0.1, 0.005)).all(axis=2).any(axis=1).sum()
        total += max(len(then), len(now))
    # On another processor, rounding may move a contour point or a peak now and then.
    assert agreed >= 0.98 * total > 100


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_finds_what_it_found(cli, repository, name):
    assert_detects_as_stored(STORED / MODELS[name], name, repository)
    assert "trained on" in cli("info", STORED / MODELS[name]).out


def test_a_stored_table_model_predicts_what_it_did(cli):
    outcome = cli("predict", STORED / "table-run" / "model.npz", STORED / "synthetic-table.csv")
    then, now = (
        list(csv.reader(text.splitlines())) for text in ((STORED / "predictions.csv").read_text(), outcome.out)
    )
    assert [row[:2] for row in now] == [row[:2] for row in then]
    np.testing.assert_allclose(*([float(row[2]) for row in rows[1:]] for rows in (now, then)), atol=1e-6)


@pytest.mark.parametrize("name", ["run", "gated-run", "table-run"])
def test_a_stored_run_exports_its_member_and_resumes_to_it(cli, stored, name):
    run, chosen = stored / name, modelfile.load(STORED / name / "model.npz", None)
    assert "already finished" in cli("optimize", "-o", run, "--resume").err
    assert cli("select", run, "-o", "selected.npz").status == 0
    (run / "model.npz").unlink()
    assert cli("optimize", "-o", run, "--resume").status == 0
    for header, arrays in (modelfile.load(path, None) for path in (Path("selected.npz"), run / "model.npz")):
        assert header["card"]["member"]["id"] == chosen[0]["card"]["member"]["id"]
        np.testing.assert_allclose(arrays["scales"], chosen[1]["scales"], rtol=1e-5)
        assert len(arrays["vectors"]) == pytest.approx(len(chosen[1]["vectors"]), abs=2)
