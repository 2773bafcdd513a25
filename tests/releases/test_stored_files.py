import csv
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import peddet
from peddet.files import modelfile

RELEASES = Path(__file__).parent
STORED = RELEASES / "format-1"
DETECTOR_RUNS = ["format-1/run", "format-1/gated-run", "2417d48/adapted-run", "2417d48/accurate-run", "format-2/run"]
RUNS_FROM_A_MODEL = {"format-2/adapted-run": "optimize", "format-2/tuned-run": "tune"}
MODELS = {name: f"{name}/model.npz" for name in (*DETECTOR_RUNS, *RUNS_FROM_A_MODEL)}
MODELS |= {f"format-1/{name}": f"format-1/{name}.npz" for name in ("adapted", "accurate", "paper", "nested")}
MODELS |= {f"format-2/{name}": f"format-2/{name}.npz" for name in ("accurate", "mirrored", "postures", "slim")}


@pytest.fixture
def copied_run(repository, tmp_path):
    """Copies a run to where its labels still reach the sample frames."""
    shutil.copytree(repository / "sample_data", tmp_path / "sample_data")
    return lambda name: Path(shutil.copytree(RELEASES / name, tmp_path / "tests" / "releases" / name))


def assert_detects_as_stored(model, name, repository):
    lines = (RELEASES / f"{name}.jsonl").read_text().splitlines()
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
    assert_detects_as_stored(RELEASES / MODELS[name], name, repository)
    assert "trained on" in cli("info", RELEASES / MODELS[name]).out


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_a_stored_table_model_predicts_what_it_did(cli, folder):
    outcome = cli("predict", RELEASES / folder / "table-run" / "model.npz", STORED / "synthetic-table.csv")
    then = list(csv.reader((RELEASES / folder / "predictions.csv").read_text().splitlines()))
    now = list(csv.reader(outcome.out.splitlines()))
    assert [row[:2] for row in now] == [row[:2] for row in then]
    np.testing.assert_allclose(*([float(row[2]) for row in rows[1:]] for rows in (now, then)), atol=1e-6)


@pytest.mark.parametrize("name", [*DETECTOR_RUNS, "format-1/table-run", "format-2/table-run"])
def test_a_stored_run_exports_its_member_and_resumes_to_it(cli, copied_run, name):
    run, chosen = copied_run(name), modelfile.load(RELEASES / name / "model.npz", None)
    assert "already finished" in cli("optimize", "-o", run, "--resume").err
    assert cli("select", run, "-o", "selected.npz").status == 0
    (run / "model.npz").unlink()
    assert cli("optimize", "-o", run, "--resume").status == 0
    for header, arrays in (modelfile.load(path, None) for path in (Path("selected.npz"), run / "model.npz")):
        assert header["card"]["member"]["id"] == chosen[0]["card"]["member"]["id"]
        np.testing.assert_allclose(arrays["scales"], chosen[1]["scales"], rtol=1e-5)
        assert len(arrays["vectors"]) == pytest.approx(len(chosen[1]["vectors"]), abs=2)


@pytest.mark.parametrize(("name", "command"), RUNS_FROM_A_MODEL.items())
def test_a_stored_run_from_a_model_gives_its_own_model_again(cli, copied_run, repository, name, command):
    run = copied_run(name)
    assert "already finished" in cli(command, "-o", run, "--resume").err
    assert cli("select", run, "-o", "selected.npz").status == 0
    assert_detects_as_stored("selected.npz", name, repository)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("folder", ["2417d48", "format-2", "d0ca4d8"])
def test_a_pickled_estimator_decides_as_it_did_and_still_selects(folder):
    features = np.loadtxt(STORED / "synthetic-table.csv", delimiter=",", skiprows=1, usecols=(0, 1, 2))
    then = json.loads((RELEASES / folder / "pareto-svc.json").read_text())
    search = pickle.loads((RELEASES / folder / "pareto-svc.pickle").read_bytes())
    assert isinstance(search, peddet.ParetoSVC)
    np.testing.assert_allclose(search.decision_function(features), then["chosen"], atol=1e-6)
    np.testing.assert_allclose(search.select(then["other_id"]).decision_function(features), then["other"], atol=0.01)


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_a_stored_run_is_extended_by_its_own_search_whatever_its_preset_means_now(cli, copied_run, folder):
    run = copied_run(f"{folder}/table-run")
    stored = json.loads((run / "run.json").read_text())["settings"]
    sizes = ["--population", stored["population"], "--generations", stored["generations"] + 1]
    before = pd.read_csv(run / "evaluations.csv")
    assert cli("optimize", "-o", run, "--resume", "--preset", "default", *sizes).status == 0
    after = pd.read_csv(run / "evaluations.csv")
    assert len(after) == len(before) + stored["population"]
    if folder == "format-1":  # it is measured again, from the same grid
        before = before.loc[before["trial"] == 0, ["id", "c_pos", "c_neg", "gamma"]]
    pd.testing.assert_frame_equal(after.loc[before.index, before.columns], before)
