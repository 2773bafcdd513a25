import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import peddet
from peddet.search import nsga2

SMALL = ["--population", 8, "--generations", 2, "--jobs", 1]
NAMES = ["<b>dose</b>", "noise", "age"]
CLASSES = np.array(["-well", "=SICK()"])


def records(text):
    return list(csv.DictReader(io.StringIO(text)))


def write(path, header, rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture
def table(cli, rng):
    features = rng.normal(size=(240, 3)) * (1e-3, 1, 20) + (0, 0, 50)
    sick = 1e3 * features[:, 0] + (features[:, 2] - 50) / 20 + rng.normal(0, 0.2, 240) > 0
    write("t.csv", [*NAMES, "state"], np.column_stack([features, CLASSES[sick.astype(int)]]))
    return features, sick


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--kernel", "full", "--objectives", "cost,cv-error", "--folds", 2],
        ["--objectives", "radius-margin", "--choose", "knee"],
        ["--preset", "chatelain"],
    ],
)
def test_a_model_predicts_the_figures_of_its_row_in_the_front(cli, table, options):
    assert cli("optimize", "t.csv", "-o", "run", *SMALL, *options).status == 0
    front, extern = records(Path("run/front.csv").read_text()), records(Path("run/splits/extern.csv").read_text())
    member = min(front, key=lambda row: float(row["test_error"]))
    shutil.move("run", "moved")
    assert cli("select", "moved", "--id", member["id"], "-o", "m.npz").status == 0
    predicted = {row["row"]: row["prediction"] for row in records(cli("predict", "m.npz", "t.csv").out)}
    error = np.mean([predicted[row["row"]] != row["state"] for row in extern])
    assert error == pytest.approx(float(member["extern_error"])) and error < 0.2
    assert set(predicted.values()) == {"'-well", "'=SICK()"}
    assert float(member["t_rm"]) == pytest.approx(float(member["f1"]) + float(member["f2"]))
    report = Path("moved/report.html").read_text()
    assert "&lt;b&gt;dose" in report and "<b>dose" not in report


def test_predict_finds_columns_by_name_or_by_place(cli, table):
    features, sick = table
    cli("optimize", "t.csv", "-o", "run", *SMALL, "--objectives", "features,cv-error", "--folds", 2)
    cli("select", "run", "--max-features", 2, "-o", "m.npz")
    assert "features: <b>dose</b>, age\n" in cli("info", "m.npz").out

    def scores(path):
        outcome = cli("predict", "m.npz", path)
        return [float(row["score"]) for row in records(outcome.out)]

    write("fewer.csv", ["AGE", "extra", NAMES[0]], [[row[2], "text", row[0]] for row in features])
    np.savez("a.npz", X=features)
    for path in ("fewer.csv", "a.npz"):
        assert scores(path) == pytest.approx(scores("t.csv"))
    assert "of 240 labelled rows" in cli("predict", "m.npz", "t.csv", "-o", "p.csv").err

    write("wrong.csv", ["dose", "age"], features[:, ::2])
    cli("predict", "m.npz", "wrong.csv").assert_one_line("wrong.csv", NAMES[0])
    np.savez("narrow.npz", X=features[:, :2], y=sick)
    cli("predict", "m.npz", "narrow.npz").assert_one_line("narrow.npz", "2 columns", "3 features")
    cli("predict", "m.npz", "t.csv", "-o", "t.csv").assert_one_line("never overwritten", status=2)
    cli("predict", "t.csv", "t.csv").assert_one_line("t.csv", "not a peddet model")
    cli("detect", "t.csv", "--model", "m.npz").assert_one_line("m.npz", "not a detector")


def test_a_libsvm_row_means_the_same_whichever_indices_occur(cli, table):
    features, sick = table
    features[:5, 0] = 0
    dump_svmlight_file(features, sick, "all.libsvm", zero_based=False)
    dump_svmlight_file(features[:5], sick[:5], "five.libsvm", zero_based=False)
    cli("optimize", "all.libsvm", "-o", "run", *SMALL)
    whole, part = (records(cli("predict", "run/model.npz", name).out) for name in ("all.libsvm", "five.libsvm"))
    assert [float(row["score"]) for row in part] == pytest.approx([float(row["score"]) for row in whole[:5]])


def test_extern_chooses_nothing(cli, table):
    header, *lines = Path("t.csv").read_text().splitlines()
    Path("data").mkdir()
    for run, extern in (("a", lines[180:210]), ("b", lines[210:])):
        for name, part in {
            "train": lines[:100],
            "val": lines[100:140],
            "test": lines[140:180],
            "extern": extern,
        }.items():
            Path(f"data/{name}.csv").write_text("\n".join([header, *part]))
        cli("optimize", "data", "-o", run, *SMALL)
    assert cli("predict", "a/model.npz", "t.csv").out == cli("predict", "b/model.npz", "t.csv").out != ""


def test_an_interrupted_run_exports_and_resumes_without_its_table(cli, table, monkeypatch):
    cli("optimize", "t.csv", "-o", "whole", *SMALL)

    def stopped(search):
        next(search.run())
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(nsga2, "advance", stopped)
        assert cli("optimize", "t.csv", "-o", "run", *SMALL).status == 130
    assert cli("select", "run", "--choose", "t-dm", "-o", "early.npz").status == 0
    cli("optimize", "t.csv", "-o", "run", "--resume", "--positive=-well").assert_one_line("other data", status=2)
    cli("optimize", "-o", "run", "--resume", "--preset", "paper").assert_one_line("other settings", status=2)
    assert cli("optimize", "-o", "run", "--resume").status == 0
    assert cli("predict", "run/model.npz", "t.csv").out == cli("predict", "whole/model.npz", "t.csv").out


def test_what_does_not_apply_is_refused_before_any_work(cli, table, rng, sample_labels):
    np.savez("wide.npz", X=rng.random((40, 31)), y=np.arange(40) % 2)
    cli("optimize", "wide.npz", "--kernel", "full").assert_one_line("wide.npz", "limited to 30 features")
    cli("optimize", sample_labels, "--kernel", "full").assert_one_line("limited to 30 features", status=2)
    for arguments in (["t.csv", "--vectors", 9], [sample_labels, "--label", "x"], ["t.csv", "--objectives", "auc"]):
        assert cli("optimize", *arguments).status == 2
    assert not Path("peddet-run").exists()


def test_more_generations_extend_a_finished_run_and_keep_its_model(cli, table):
    cli("optimize", "t.csv", "-o", "long", "--population", 8, "--generations", 4, "--jobs", 1)
    cli("optimize", "t.csv", "-o", "run", *SMALL)
    before = Path("run/model.npz").read_bytes()
    cli("optimize", "-o", "run", "--resume", "--generations", 1).assert_one_line("generations was 2", status=2)
    assert cli("optimize", "-o", "run", "--resume", "--generations", 4).status == 0
    assert Path("run/model-after-2-generations.npz").read_bytes() == before
    assert cli("predict", "run/model.npz", "t.csv").out == cli("predict", "long/model.npz", "t.csv").out
    assert "already finished" in cli("optimize", "-o", "run", "--resume").err


def test_both_rates_are_counted_on_extern_and_the_model_loads_in_python(cli, rng):
    features = rng.normal(size=(200, 2))
    labels = np.where(features[:, 0] + rng.normal(0, 0.5, 200) > 1.2, 9, 10)
    write("t.csv", ["a", "b", "label"], [[*row, label] for row, label in zip(features, labels, strict=True)])
    outcome = cli("optimize", "t.csv", "-o", "run", *SMALL, "--positive", 9, "--kernel", "isotropic")
    model, frame = peddet.ParetoSVC.load("run/model.npz"), pd.read_csv("t.csv")
    extern = frame.iloc[pd.read_csv("run/splits/extern.csv")["row"] - 2]
    wrong = model.predict(extern[["a", "b"]]) != extern["label"]
    report = Path("run/report.html").read_text()
    for name, label in (("false positives", 10), ("false negatives", 9)):
        counts = f"{wrong[extern['label'] == label].sum()} of {(extern['label'] == label).sum()} ("
        assert f"{name} {counts}" in outcome.err and counts in report
    assert "class '9' has too few rows" in outcome.err and "pooled" in outcome.err
    assert "training rows: 170" in cli("info", "run/model.npz").out
    assert "count most</h2>" not in report and "test_fpr" not in report
    assert model.predict_proba(pd.DataFrame({"a": [2.0], "b": [0.0]}))[0, 0] > 0.8
