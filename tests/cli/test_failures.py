"""Full disks, closed pipes and signals."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from peddet.evaluation import coco
from peddet.runs import optimize
from peddet.streaming import stream

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits on files")

OUTPUTS = ("-o", "r.jsonl", "-o", "r.csv", "-o", "r.mp4")


@pytest.fixture
def clip(tmp_path, scene, write_video):
    return write_video(tmp_path / "clip.mkv", [scene.image(index) for index in range(0, 60, 10)]).name


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def command(*arguments, first="pass", **options):
    line = [sys.executable, "-c", f"{first}; import peddet.__main__", *arguments]
    return subprocess.run(line, stderr=subprocess.PIPE, text=True, **options)


def stop_on_third_frame(monkeypatch, stop):
    detect, calls = stream.search, []

    def stopping(self, *arguments):
        calls.append(self)
        if len(calls) == 3:
            stop()
        return detect(self, *arguments)

    monkeypatch.setattr(stream, "search", stopping)


def test_a_rerun_that_fails_leaves_every_earlier_result(cli, clip):
    assert cli("detect", "-m", "classic", clip, *OUTPUTS, "--confidence", 0.3).status == 0
    before = files()
    cli("detect", clip, *OUTPUTS, "-o", "r.csv/below.json").assert_one_line("below.json", "cannot be written")
    cli("detect", clip, *OUTPUTS, "-o", "r.csv/stills/").assert_one_line("stills", "cannot be written")
    # Enough for the text, so that only the video fails.
    outcome = command("detect", clip, *OUTPUTS, first="import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (5000, 5000))")
    assert outcome.returncode == 1 and "r.mp4: cannot be written" in outcome.stderr
    assert files() == before


def test_a_closed_pipe_does_not_cost_the_other_outputs(cli, clip):
    reader, writer = os.pipe()
    os.close(reader)
    outcome = command("detect", clip, "-o", "-", "-o", "r.jsonl", stdout=writer)
    alone = command("detect", clip, "-o", "-", stdout=writer)
    os.close(writer)
    assert outcome.returncode == 0 and len(Path("r.jsonl").read_text().splitlines()) == 6
    assert "Error" not in outcome.stderr + alone.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_standard_output_that_is_full_or_closed_gets_one_line(cli):
    with Path("/dev/full").open("w") as full:
        outcomes = [command("--version", stdout=full), command("--version", preexec_fn=lambda: os.close(1))]
    for outcome in outcomes:
        (line,) = outcome.stderr.splitlines()
        assert outcome.returncode == 1 and "standard output: cannot be written" in line


def test_a_folder_that_cannot_be_entered_gets_one_line(cli, monkeypatch):
    stat = Path.stat

    def refusing(path, **options):
        if "locked" in path.parts:
            raise PermissionError(13, "Permission denied", str(path))
        return stat(path, **options)

    monkeypatch.setattr(Path, "stat", refusing)  # root may enter any folder
    for arguments in (["info", "locked/m.npz"], ["select", "locked/run", "-o", "m.npz"], ["evaluate", "locked/a.json"]):
        cli(*arguments).assert_one_line("locked/", "Permission denied")


@pytest.mark.parametrize(("shape", "output"), [((64, 16400), "r.mp4"), ((2, 20000), "r.webp"), ((2, 66000), "r.jpg")])
def test_a_frame_that_the_codec_cannot_hold_gets_one_line(cli, shape, output):
    cv2.imwrite("wide.png", np.zeros(shape, np.uint8))
    outcome = cli("detect", "-m", "classic", "wide.png", "-o", output)
    assert outcome.status == 1 and f"{output}: cannot hold a picture of {shape[1]}x{shape[0]}" in outcome.err
    assert list(files()) == ["wide.png"]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_stopped_rerun_keeps_its_frames_beside_the_earlier_results(cli, clip, monkeypatch, request, name):
    number = getattr(signal, name)
    handler = signal.signal(number, signal.SIG_DFL)  # the tests may be running under nohup
    request.addfinalizer(lambda: signal.signal(number, handler))
    cli("detect", "-m", "classic", clip, *OUTPUTS)
    before = files()
    stop_on_third_frame(monkeypatch, lambda: signal.raise_signal(number))
    outcome = cli("detect", "-m", "classic", clip, *OUTPUTS, "--threads", 1)
    assert outcome.status == 130 and "interrupted" in outcome.err and "wrote partial-r.csv" in outcome.err
    assert files().items() > before.items()
    assert set(files()) - set(before) == {"partial-r.jsonl", "partial-r.csv", "partial-r.mp4"}
    assert [json.loads(line)["frame"] for line in Path("partial-r.jsonl").read_text().splitlines()] == [0, 1, 2]


def test_sigterm_stops_optimize_as_ctrl_c_does(cli, monkeypatch):
    monkeypatch.setattr(optimize, "on_frames", lambda *arguments, **options: signal.raise_signal(signal.SIGTERM))
    cli("optimize").assert_one_line("interrupted", "--resume", status=130)


@pytest.mark.parametrize("signals", [1, 2], ids=["asked to stop", "stopped at once"])
def test_a_stopped_label_runs_again(cli, clip, monkeypatch, signals):
    stop_on_third_frame(monkeypatch, lambda: [signal.raise_signal(signal.SIGTERM) for _ in range(signals)])
    assert cli("label", "-m", "classic", clip, "--every", 1, "-o", "set", "--threads", 1).status == 130
    assert cli("label", "-m", "classic", clip, "--every", 1, "-o", "set", "--threads", 1).status == 0
    assert len(coco.read_labels(Path("set/labels.json")).frames) == 6
    assert sorted(path.name for path in Path("set").iterdir()) == ["images", "labels.json"]


def test_a_stopped_label_that_was_then_corrected_is_not_overwritten(cli, clip, monkeypatch):
    stop_on_third_frame(monkeypatch, lambda: signal.raise_signal(signal.SIGTERM))
    cli("label", "-m", "classic", clip, "--every", 1, "-o", "set", "--threads", 1)
    labels = json.loads(Path("set/labels.json").read_text())
    assert len(labels["images"]) == 3
    Path("set/labels.json").write_text(json.dumps(labels | {"annotations": labels["annotations"][1:]}))
    corrected = Path("set/labels.json").read_text()
    assert cli("label", "-m", "classic", clip, "--every", 1, "-o", "set", "--threads", 1).status == 0
    assert Path("set/labels.json").read_text() == corrected
    assert len(coco.read_labels(Path("set/batch-2/labels.json")).frames) == 3


@pytest.mark.parametrize(
    "line",
    [
        "detect CLIP -o r.jsonl -o file/r.mp4",
        "detect CLIP -o file/stills/",
        "label CLIP -o file/set",
        "calibrate CLIP --focal-length 400 -o file/car.toml",
        "evaluate LABELS/test.json --plot file/curve.png",
        "evaluate LABELS/test.json --mistakes file/page.html",
        "export --size 160x120 -o file/people.onnx",
        "optimize LABELS -o file/run",
        "tune LABELS -o file/run",
        "select STORED/run -o file/model.npz",
        "select STORED/table-run -o file/model.npz",
        "select STORED/tuned-run -o file/model.npz",
        "predict STORED/table-run/model.npz absent.csv -o file/rows.csv",
        "sample file/try",
    ],
)
def test_an_output_that_cannot_be_written_is_found_before_any_work(cli, clip, repository, monkeypatch, line):
    Path("file").touch()
    for work in ("peddet.detection.pipeline.Pipeline.run", "peddet.search.run_folder.RunFolder.load_front"):
        monkeypatch.setattr(work, lambda *_: pytest.fail("the work has started"))
    places = {
        "CLIP": clip,
        "LABELS": repository / "sample_data/labelled",
        "STORED": repository / "tests/releases/format-2",
    }
    words = [re.sub("CLIP|LABELS|STORED", lambda name: str(places[name[0]]), word) for word in line.split()]
    cli(*words).assert_one_line("file/", "cannot be written")
