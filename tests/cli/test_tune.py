import csv
import html
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import peddet
from peddet.cli import main
from peddet.detection.storage import load_model
from peddet.evaluation import coco
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.curve import Protocol
from peddet.evaluation.summary import curve_of
from peddet.files import modelfile
from peddet.runs import tune
from peddet.training.tuning import Bench

SMALL = ["--population", 4, "--generations", 1, "--jobs", 1]
BUDGET = 7.0


@pytest.fixture(scope="module", autouse=True)
def known_times():
    """Times that follow from the settings, where the starting model takes 10 ms, and few frames to score on."""

    def relative_time(bench, model, frames):
        pipeline = model.pipeline
        return 0.8 * (bench.start.pipeline.min_height / pipeline.min_height) ** 2 + pipeline.max_candidates / 200

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Bench, "start_ms", lambda bench, frames: 10.0)
        patch.setattr(Bench, "relative_time", relative_time)
        patch.setattr(tune, "MAX_FRAMES", 20)
        yield


@pytest.fixture(scope="module")
def run(known_times, sample_labels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned") / "my run"
    with pytest.raises(SystemExit) as stopped:
        main([str(word) for word in ("tune", "-m", "classic", sample_labels, "--max-ms", BUDGET, "-o", folder, *SMALL)])
    assert not stopped.value.code
    return folder


def front_of(run):
    with (run / "front.csv").open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def same_model(first, second):
    (header, arrays), (other_header, other_arrays) = (modelfile.load(Path(p), "detector") for p in (first, second))
    return header == other_header and all(np.array_equal(arrays[name], other_arrays[name]) for name in arrays)


def test_the_front_trades_time_for_misses_and_the_model_keeps_the_budget(run):
    front = front_of(run)
    assert {"id", "min_height", "gate_share", "max_candidates", "vectors", "overlap"} <= set(front[0])
    assert (np.diff([row["ms"] for row in front]) > 0).all()
    assert (np.diff([row["log_average_miss_rate"] for row in front if row["id"]]) < 0).all()
    assert any(row["people_lost"] == row["height_lost"] == 0 for row in front)  # if need be, the starting settings

    model = load_model(run / "model.npz")
    (row,) = (row for row in front if row["id"] == model.card["tuning"]["member"])
    affordable = [other["log_average_miss_rate"] for other in front if other["ms"] <= BUDGET]
    assert row["ms"] <= BUDGET and row["log_average_miss_rate"] <= min(affordable) + 0.5
    assert model.pipeline.segmenter.gate_share == row["gate_share"]
    assert len(model.classifier.svm.vectors) == row["vectors"]
    assert f"min_height={row['min_height']:g}" in repr(peddet.Detector(run / "model.npz"))


def test_the_model_scores_as_the_front_says_and_its_threshold_fits(run):
    model = load_model(run / "model.npz")
    frames = [f for name in ("train", "val", "test") for f in coco.read_labels(run / f"splits/{name}.json").frames]
    found = detect_frames(model, [frames[k * len(frames) // 20] for k in range(20)], 1, "")
    miss_rate = 100 * curve_of(found, Protocol()).log_average_miss_rate()
    assert miss_rate == pytest.approx(model.card["tuning"]["log_average_miss_rate"], abs=0.01)
    start = load_model("classic")
    before = curve_of(detect_frames(start, [one.frame for one in found], 1, ""), Protocol(28))
    hits, false_alarms = curve_of(found, Protocol(28)).counts_at(model.threshold)
    assert hits >= before.counts_at(start.threshold)[0]
    (row,) = (row for row in front_of(run) if row["id"] == model.card["tuning"]["member"])
    assert (row["missed"], row["fppi"]) == pytest.approx((100 * (1 - hits / before.people), false_alarms / 20))


def test_a_member_that_loses_people_is_chosen_only_if_the_budget_leaves_no_other():
    rows = [(1, 2.0, 9.0, 30, 0), (2, 4.0, 9.1, 0, 12), (3, 8.0, 9.2, 0, 0)]
    members = np.rec.fromrecords(rows, names="id,ms,log_average_miss_rate,people_lost,height_lost")
    assert [tune._choose(members, budget, None)["id"] for budget in (None, 9, 5, 3)] == [3, 3, 2, 1]


def test_the_model_keeps_its_provenance(cli, run):
    shipped, tuned = (load_model(name).pipeline.provenance for name in ("classic", run / "model.npz"))
    assert tuned.terms == shipped.terms and np.array_equal(tuned.seen, shipped.seen)
    assert "tuned from: classic" in cli("info", run / "model.npz").out


def test_select_and_the_reports_commands_give_what_they_promise(cli, run):
    assert cli("select", run, "-o", "again.npz").status == 0
    assert same_model("again.npz", run / "model.npz")
    fastest = front_of(run)[0]
    cli("select", run, "--max-ms", fastest["ms"], "-o", "fastest.npz")
    assert load_model("fastest.npz").card["tuning"]["member"] == fastest["id"]

    commands = re.findall(r"<code>peddet (select .*?)</code>", (run / "report.html").read_text())
    for command, row in zip(commands, front_of(run), strict=True):
        assert cli(*shlex.split(html.unescape(command))).status == 0
        assert load_model(f"member-{row['id']:.0f}.npz").threshold == row["threshold"]


def test_a_stopped_run_resumes_to_the_same_model(cli, run, sample_labels, monkeypatch):
    accuracy, calls = Bench.accuracy, []

    def stopping(bench, model):
        calls.append(model)
        if len(calls) == 13:  # in the first generation, after the eleven starting settings
            raise KeyboardInterrupt
        return accuracy(bench, model)

    monkeypatch.setattr(Bench, "accuracy", stopping)
    assert cli("tune", "-m", "classic", sample_labels, "--max-ms", BUDGET, "-o", "run", *SMALL).status == 130
    assert cli("select", "run", "-o", "early.npz").status == 0
    cli("tune", "-o", "run", "--resume", "--model", "paper").assert_one_line("model was classic", status=2)
    assert cli("tune", "-o", "run", "--resume").status == 0
    assert len(calls) == 13 + 4
    assert same_model("run/model.npz", run / "model.npz")
    assert "already finished" in cli("tune", "-o", "run", "--resume").err


def test_a_budget_that_nothing_keeps_leaves_the_front_and_no_model(cli, run):
    shutil.copytree(run, run.with_name("strict"))
    strict = run.with_name("strict")
    (strict / "model.npz").unlink()
    (strict / "run.json").write_text((run / "run.json").read_text().replace(f'"max_ms": {BUDGET}', '"max_ms": 0.1'))
    outcome = cli("tune", "-o", strict, "--resume")
    assert outcome.status == 1 and f"--id {front_of(run)[0]['id']:.0f}" in outcome.err
    assert not (strict / "model.npz").exists()
    assert "No member takes 0.1 ms" in (strict / "report.html").read_text()
    assert cli("select", strict, "--max-ms", BUDGET, "-o", "m.npz").status == 0


def test_options_and_commands_of_another_kind_of_run_are_refused(cli, run, repository):
    other = repository / "tests" / "releases" / "format-1" / "run"
    cli("select", run, "--max-sv", 5, "-o", "m.npz").assert_one_line("--max-sv", "tune", status=2)
    cli("select", run, "--id", 999, "-o", "m.npz").assert_one_line("no member 999")
    cli("select", run, "-o", run / "model.npz").assert_one_line("model.npz", status=2)
    cli("select", other, "--max-ms", 5, "-o", "m.npz").assert_one_line("--max-ms", "optimize", status=2)
    cli("optimize", "-o", run, "--resume").assert_one_line("`peddet tune`", status=2)
    cli("tune", "-o", other, "--resume").assert_one_line("`peddet optimize`", status=2)
    cli("tune").assert_one_line("labelled frames", status=2)
    assert not list(Path().iterdir())
