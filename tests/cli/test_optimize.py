import csv
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pytest
import typer

import peddet
from peddet import boxes
from peddet.cli import app
from peddet.detection.storage import load_model
from peddet.runs import optimize
from peddet.search.run_folder import RunFolder
from peddet.training import recipe

TINY = recipe.Recipe(
    views=60, template_rounds=2, mining_rounds=1, rows=150, held_out_rows=400, population=8, generations=3
)
OF_A_DETECTOR = ("log_average_miss_rate", "fppi", "precision", "recall")
ON_EXTERN = [f"extern_{column}" for column in ("fpr", "fnr", *OF_A_DETECTOR)]
HOSTILE = "<img src=x onerror=alert(1)> it's"


@pytest.fixture(autouse=True)
def tiny_presets(monkeypatch):
    for name in ("default", "quick", "adapt"):
        monkeypatch.setitem(
            recipe.PRESETS,
            name,
            {key: value for key, value in vars(TINY).items() if value != getattr(recipe.Recipe(), key)},
        )


@pytest.fixture
def data(sample_labels, tmp_path):
    return Path(shutil.copytree(sample_labels, tmp_path / "data"))


@pytest.fixture(scope="module")
def run(sample_labels, tmp_path_factory):
    """A finished run that has moved, and whose data is gone."""
    root = tmp_path_factory.mktemp("finished")
    data = Path(shutil.copytree(sample_labels, root / "data"))
    optimize.on_frames(data, RunFolder(root / "first"), TINY, jobs=2)
    shutil.rmtree(data)
    return (root / "first").rename(root / "moved")


def rows(path, without=("seconds",)):
    table = csv.DictReader(Path(path).read_text().splitlines())
    return [{key: float(value) for key, value in row.items() if key not in without} for row in table]


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_the_tables_have_the_promised_columns_and_agree(run):
    front, evaluated = rows(run / "front.csv", ()), rows(run / "evaluations.csv", ())
    promised = "id trial generation c_pos c_neg gamma n_sv seconds val_fpr val_fnr test_fpr test_fnr"
    assert " ".join(evaluated[0]).startswith(promised)
    assert set(front[0]) - set(evaluated[0]) == {*OF_A_DETECTOR, *ON_EXTERN}
    assert len(evaluated) == 180 + 8 * 3
    assert all(evaluated[int(member["id"])].items() <= member.items() for member in front)


def test_the_model_is_the_smallest_near_the_best_and_scores_as_the_run_says(cli, run, sample_labels):
    front = [member for member in rows(run / "front.csv") if abs(member["test_fpr"] - member["test_fnr"]) < 1]
    best = min(member["log_average_miss_rate"] for member in front)
    model = load_model(run / "model.npz")
    assert len(model.classifier.svm.vectors) == min(
        m["n_sv"] for m in front if m["log_average_miss_rate"] <= best + 0.5
    )
    figures = json.loads(cli("evaluate", sample_labels / "test.json", "--model", run / "model.npz", "--json").out)
    assert figures["log_average_miss_rate"] == pytest.approx(model.card["log_average_miss_rate"]["test"], abs=0.01)
    assert figures["ap50"] > 0.9


def test_select_exports_a_member_that_behaves_as_its_row_says(cli, run, sample_labels):
    member = max(rows(run / "front.csv"), key=lambda member: member["n_sv"])
    assert cli("select", run, "--id", int(member["id"]), "-o", "m.npz").status == 0
    assert len(load_model("m.npz").classifier.svm.vectors) == member["n_sv"]
    images = [
        sample_labels / image["file_name"] for image in json.loads((sample_labels / "test.json").read_text())["images"]
    ]
    cli("detect", *images, "--model", "m.npz", "-o", "r.json")
    figures = json.loads(cli("evaluate", sample_labels / "test.json", "--detections", "r.json", "--json").out)
    assert figures["ap50"] == pytest.approx(member["recall"], abs=0.03)


def test_select_by_limits_and_with_compression(cli, run, scene):
    least = int(min(member["n_sv"] for member in rows(run / "front.csv")))
    cli("select", run, "--max-sv", least - 1, "-o", "m.npz").assert_one_line("nearest", f"n_sv {least}")
    cli("select", run, "--id", 99999, "-o", "m.npz").assert_one_line("no member 99999")
    cli("select", run, "-o", run / "model.npz").assert_one_line("never overwritten", status=2)
    cli("select", "nowhere", "-o", "m.npz").assert_one_line("nowhere", "not a run folder")
    assert not Path("m.npz").exists()
    assert cli("select", run, "--max-sv", least, "--vectors", 6, "--false-alarms", 0.1, "-o", "m.npz").status == 0
    model = load_model("m.npz")
    assert (len(model.classifier.svm.vectors), model.card["member"]["support_vectors"]) == (6, least)
    assert model.card["trained_on"]["rows"] > TINY.rows
    assert boxes.iou(scene.labels(0)[0], peddet.Detector("m.npz")(scene.image(0))[:3].xyxy).max(axis=1).min() > 0.5


def test_a_run_of_a_newer_format_is_refused(cli, run):
    edit(Path(shutil.copytree(run, "newer")) / "run.json", lambda manifest: manifest.update(format_version=99))
    cli("select", "newer", "-o", "m.npz").assert_one_line("newer", "upgrade")


def test_changing_extern_changes_no_choice(cli, data, run):
    edit(data / "extern.json", lambda labels: labels.update(annotations=labels["annotations"][::2]))
    assert cli("optimize", data, "-o", "other", "--jobs", 1, "--pipeline", "classic").status == 0
    ignored = ("seconds", *ON_EXTERN)
    assert rows("other/front.csv", ignored) == rows(run / "front.csv", ignored)
    assert rows("other/front.csv") != rows(run / "front.csv")
    with np.load("other/model.npz") as other, np.load(run / "model.npz") as first:
        assert all(np.array_equal(other[name], first[name]) for name in first)


def test_a_run_is_neither_overwritten_nor_resumed_as_another(cli, data, run):
    before = {path: path.read_bytes() for path in run.rglob("*.*")}
    cli("optimize", data, "-o", run).assert_one_line("finished run", status=2)
    cli("optimize", data, "-o", run, "--resume", "--seed", 5).assert_one_line("seed was 0", status=2)
    cli("optimize", data, "-o", run, "--resume").assert_one_line("already finished", status=0)
    edit(data / "val.json", lambda labels: labels["annotations"].pop())
    cli("optimize", data, "-o", run, "--resume").assert_one_line("other data", "val", status=2)
    assert {path: path.read_bytes() for path in run.rglob("*.*")} == before
    Path("model.npz").write_text("mine")
    cli("optimize", data, "-o", ".").assert_one_line("already has a model.npz", status=2)


def test_one_file_is_split_and_the_report_keeps_names_as_text(cli, data):
    (data / "images").rename(data / HOSTILE)

    def rename_and_add_a_miss(labels):
        for image in labels["images"]:
            image["file_name"] = image["file_name"].replace("images", HOSTILE)
            labels["annotations"].append({"image_id": image["id"], "category_id": 1, "bbox": [5, 200, 20, 50]})

    edit(data / "train.json", rename_and_add_a_miss)
    outcome = cli("optimize", data / "train.json", "-o", HOSTILE, "--pipeline", "paper", "--kernel", "isotropic")
    assert "cannot reach" in outcome.err
    assert sum(len(json.loads(path.read_text())["images"]) for path in Path(HOSTILE, "splits").iterdir()) == 48
    assert len(set(load_model(Path(HOSTILE, "model.npz")).classifier.svm.scales)) == 1

    page = re.sub(
        r"<script.*?</script>",
        lambda script: script[0].partition(">")[0],
        Path(HOSTILE, "report.html").read_text(),
        flags=re.S,
    )
    assert "<img src=x" not in page and f"{HOSTILE}/synthetic-" in unescape(page)
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    commands = [shlex.split(unescape(command)) for command in re.findall("<code>peddet (.*?)</code>", page)]
    assert commands[0][:4] == ["detect", "VIDEO", "-m", f"{HOSTILE}/model.npz"]
    evaluate, select = [command for command in commands if command[-1] in ("mistakes.html", "again.npz")]
    assert cli(*evaluate).status == cli(*select).status == 0
    assert "<img src=x" not in Path("mistakes.html").read_text()
    assert load_model("again.npz").threshold == load_model(Path(HOSTILE, "model.npz")).threshold


def test_a_bare_run_says_that_it_is_synthetic(cli, monkeypatch):
    monkeypatch.setattr(optimize, "SYNTHETIC_SCENES", {"train": 8, "val": 2, "test": 2, "extern": 2})
    monkeypatch.setitem(sys.modules, "torch", None)  # it needs none
    last_line = cli("optimize").err.splitlines()[-1]
    assert "accurate" in last_line and "on extern" in last_line and "synthetic" in last_line
    assert "synthetic: True" in cli("info", "peddet-run/model.npz").out
    assert cli("detect", "peddet-run/synthetic-scenes/images", "--model", "peddet-run/model.npz", "-o", "-").status == 0


def copy_a_training_frame(labels):
    labels["images"][0]["file_name"] = "copy.jpg"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda labels: labels.update(annotations=[]), "no people"),
        (lambda labels: [annotation.update(iscrowd=1) for annotation in labels["annotations"]], "no people"),
        (lambda labels: labels["images"][3].update(file_name="gone.jpg"), "gone.jpg"),
        (
            lambda labels: labels["images"][0].update(sequence="Synthetic-101"),
            "'Synthetic-101' is in both train and extern",
        ),
        (copy_a_training_frame, "synthetic-101-000.jpg"),
        (lambda labels: labels["annotations"][0].pop("bbox"), "annotation 1: 'bbox' is missing"),
    ],
)
def test_bad_data_is_refused_before_anything_is_written(cli, data, change, cause):
    shutil.copy(data / "images" / "synthetic-101-000.jpg", data / "copy.jpg")
    edit(data / "extern.json", change)
    cli("optimize", data).assert_one_line("extern.json", cause)
    assert not Path("peddet-run").exists()


def test_too_few_sequences_or_files(cli, data):
    edit(data / "val.json", lambda labels: labels.update(annotations=labels["annotations"][:3]))
    cli("optimize", data / "val.json").assert_one_line("val.json", "4 sequences", "has 1")
    (data / "test.json").unlink()
    cli("optimize", data).assert_one_line("no test.json")
    assert cli("optimize", "--train", data / "train.json").status == 2


def test_frames_without_background_are_one_class(cli, data):
    def ignore_everything(labels):
        whole = {"category_id": 1, "bbox": [-99, -99, 999, 999], "iscrowd": 1}
        labels["annotations"] += [{"image_id": image["id"], **whole} for image in labels["images"]]

    edit(data / "train.json", ignore_everything)
    cli("optimize", data).assert_one_line("train.json", "one class")


def stopped_at(checkpoint, stop, *arguments):
    """Runs the command in a process of its own, and signals it once a file has changed."""
    before = checkpoint.stat().st_mtime_ns if checkpoint.exists() else None
    # A shell's background job ignores Ctrl-C, and would hand that down.
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import peddet.__main__"
    # What a killed process's helpers say later must not be taken for the next command's words.
    with subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and (not checkpoint.exists() or checkpoint.stat().st_mtime_ns == before):
            time.sleep(0.005)
        process.send_signal(stop)
    return process.returncode


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_run_survives_ctrl_c_and_kill(cli, data):
    longer = replace(TINY, pipeline="paper", generations=40)
    optimize.on_frames(data, RunFolder(Path("unbroken")), longer, jobs=1)
    folder = RunFolder(Path("broken"))
    folder.path.mkdir()
    shutil.copy("unbroken/run.json", folder.manifest)  # as if killed just after starting
    command, checkpoint = ("optimize", data, "-o", "broken", "--resume", "--jobs", 2), folder.state / "trial-01.npz"

    assert stopped_at(checkpoint, signal.SIGINT, *command) == 130
    assert rows(folder.front) and not folder.finished
    assert cli("select", "broken", "-o", "early.npz").status == 0
    assert stopped_at(checkpoint, signal.SIGKILL, *command) == -signal.SIGKILL
    cli("optimize", data, "-o", "broken").assert_one_line("unfinished", "--resume", status=2)
    assert cli(*command).status == 0
    for table in ("front.csv", "evaluations.csv"):
        assert rows(Path("broken", table)) == rows(Path("unbroken", table))


def test_the_help_has_every_option_once_and_the_usual_ones_first(cli):
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", cli("optimize", "--help").out, re.MULTILINE)
    command = typer.main.get_command(app).commands["optimize"]
    options = [option.opts[0] for option in command.params if option.opts[0].startswith("--")]
    assert sorted(listed) == sorted([*options, "--help"]) and listed[:2] == ["--output", "--from"]
