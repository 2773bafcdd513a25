import re
import shutil
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from peddet.deploy import onnx_file
from peddet.deploy.stages import pipeline
from peddet.detection import storage
from peddet.runs import export


def test_export_writes_the_graph_and_prints_its_check(cli):
    done = cli("export", "-m", "classic", "--size", "160x120", "-o", "out/people.onnx")
    assert (done.status, done.err) == (0, "")
    assert Path("out/people.onnx").read_bytes() == onnx_file.content(storage.load_model("classic"), 160, 120)
    assert "frame (1, 1, 120, 160) to detections (40, 5)" in done.out
    assert re.search(r"gives (\d\d?) of the library's \1 boxes, and 0 others", done.out)
    assert re.search(r"[\d.]+ ms in the graph and [\d.]+ ms in the library", done.out)
    assert "research and prototypes" in done.out


@pytest.mark.parametrize(
    ("options", "signature"),
    [
        ("--portable", "frame (1, 1, 120, 160) to detections (12, 5)"),
        ("--yolo", "images (1, 3, 120, 160) to output0 (1, 5, 12)"),
    ],
)
def test_a_static_graph_is_checked_and_written(options, signature, cli):
    done = cli("export", "--size", "160x120", "--max-candidates", 12, *options.split(), "-o", "people.onnx")
    assert (done.status, done.err) == (0, "")
    assert signature in done.out and signature == onnx_file.signature(Path("people.onnx").read_bytes())
    assert re.search(r"gives \d\d of the library's \d\d boxes", done.out)


def test_a_graph_that_loses_one_box_in_ten_is_not_written(cli, monkeypatch):
    calls, graph_detections = count(), export.graph_detections

    def forgetful(run, image):
        found = graph_detections(run, image)
        return found[:-1] if next(calls) % 5 == 0 else found

    monkeypatch.setattr(export, "graph_detections", forgetful)
    cli("export", "--size", "160x120", "-o", "people.onnx").assert_one_line("people.onnx: not written")


def test_a_check_without_boxes_says_so(cli):
    storage.save_model(Path("shy.npz"), replace(storage.load_model("paper"), threshold=1.0))
    assert "no boxes were compared" in cli("export", "shy.npz", "--size", "32x32", "-o", "shy.onnx").out


def test_a_graph_that_disagrees_is_not_written(cli, monkeypatch):
    features = replace(pipeline.FEATURE_VERSIONS[1], normalise=lambda frame: 0 * frame[0, 0])
    monkeypatch.setitem(pipeline.FEATURE_VERSIONS, 1, features)
    Path("people.onnx").write_text("earlier")
    cli("export", "--size", "160x120", "-o", "people.onnx").assert_one_line("people.onnx: not written", "library's")
    assert Path("people.onnx").read_text() == "earlier"


def test_a_segmenter_without_a_graph_is_refused_with_the_reason(cli, monkeypatch):
    monkeypatch.delitem(pipeline.SEGMENTERS, "edge pairs")
    cli("export", "paper", "--size", "160x120", "-o", "a.onnx").assert_one_line(
        "paper", "'edge pairs'", "no ONNX graph"
    )
    assert not Path("a.onnx").exists()


def test_without_the_extra_one_line_gives_the_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    cli("export", "--size", "160x120", "-o", "a.onnx").assert_one_line('pip install ".[export]"', status=2)


@pytest.mark.parametrize(
    ("line", "words", "status"),
    [
        ("--size 5000x512 -o a.onnx", "32 to 4096 px", 2),
        ("--size 640x8 -o a.onnx", "32 to 4096 px", 2),
        ("tall.npz --size 640x64 -o a.onnx", "smallest people, of 100 px", 2),
        ("tall.npz --size 160x120 -o tall.npz", "the ending .onnx", 2),
        ("model.onnx --size 160x120 -o model.onnx", "is an input", 2),
        ("classic --size 160x120 --yolo -o a.onnx", "'template', which has no portable graph", 1),
        ("absent.npz --size 160x120 -o a.onnx", "no such model", 1),
    ],
)
def test_a_request_that_cannot_be_met_gets_one_line(line, words, status, cli):
    model = storage.load_model("paper")
    storage.save_model(Path("tall.npz"), replace(model, pipeline=replace(model.pipeline, min_height=100)))
    shutil.copy("tall.npz", "model.onnx")
    cli("export", *line.split()).assert_one_line(words, status=status)
    assert sorted(path.name for path in Path().iterdir()) == ["model.onnx", "tall.npz"]
