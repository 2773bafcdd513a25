import json
import multiprocessing
import signal
import threading
import warnings
from itertools import repeat
from pathlib import Path

import cv2
import pytest

import peddet
from peddet import boxes
from peddet.detection.detector import search_area
from peddet.sources.heat.reader import HeatReader
from peddet.streaming import stream
from peddet.streaming.steps import Steps


@pytest.fixture
def clip(tmp_path, scene, write_video):
    return write_video(tmp_path / "a.mkv", [scene.image(index) for index in range(4)])


def test_a_warning_is_given_once_for_a_video_and_for_the_first_three_stills(detector, scene, tmp_path):
    coloured = cv2.applyColorMap(scene.image(0), cv2.COLORMAP_JET)
    for name in "abcde":
        cv2.imwrite(str(tmp_path / f"{name}.png"), coloured)
    for source, count in (([coloured] * 5, 1), (tmp_path, 3)):
        with pytest.warns(peddet.PeddetWarning, match="is in colour") as heard:
            list(detector.stream(source))
        assert len(heard) == count


def test_python_s_filters_hide_no_warning_of_a_command(cli, clip):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert "is grey and not jet" in cli("detect", clip, "--palette", "jet", "-o", "-").err


def test_the_summary_tells_boxes_from_people(cli, clip):
    assert cli("detect", clip, "-o", "-").err.startswith("12 boxes in 4 frames, at ")
    tracked = cli("detect", clip, clip, "-o", "-", "--track")
    assert tracked.err.startswith("6 people tracked, as 12 boxes in 8 frames, at ")


def test_results_are_the_same_on_any_number_of_threads(cli, tmp_path, scene, write_video):
    clip = write_video(tmp_path / "a.mkv", [scene.image(index) for index in range(0, 48, 3)])
    Path("car.toml").write_text("height = 1.48\nfocal_length = 375\nprincipal_point = [160, 96]")
    one, two = (cli("detect", clip, "--camera", "car.toml", "--warn", "-o", "-", "--threads", n).out for n in (1, 2))
    assert one == two and one.count('"track"') > 20
    for n in (1, 2):
        cli("label", clip, "--every", 2, "-o", f"by-{n}", "--threads", n)
    assert Path("by-1/labels.json").read_text() == Path("by-2/labels.json").read_text()


def test_a_worker_finds_what_the_caller_does(scene):
    detector = peddet.Detector(camera=peddet.Camera(height=1.48, focal_length=375))
    area = search_area(detector, scene.image(0), HeatReader(), "a.png")
    with stream.search_pool(detector, 2) as pool:
        results = (findings for _, findings in pool.map(repeat(area, 100_000)))
        # Only a result that came from another process has a copy of the road.
        remote = next(findings.found for findings in results if findings.found.view.road is not area.road)
    local = detector(scene.image(0))
    assert len(local) and (remote.xyxy.tolist(), remote.feet.tolist()) == (local.xyxy.tolist(), local.feet.tolist())


def workers():
    """Processes, and threads other than the progress bar's daemon."""
    return {*multiprocessing.active_children(), *(thread for thread in threading.enumerate() if not thread.daemon)}


def test_an_interruption_on_several_threads_keeps_the_first_frames(cli, tmp_path, scene, write_video, monkeypatch):
    def interrupting(self, found, stamp, measured):
        if stamp.number == 12:
            signal.raise_signal(signal.SIGINT)
        return see(self, found, stamp, measured)

    see = Steps.see
    monkeypatch.setattr(Steps, "see", interrupting)
    clip, before = write_video(tmp_path / "a.mkv", [scene.image(0)] * 30), workers()
    assert cli("detect", clip, "-o", "r.jsonl", "--threads", 3).status == 130
    assert [json.loads(line)["frame"] for line in Path("r.jsonl").read_text().splitlines()] == list(range(13))
    assert workers() <= before


def test_excluded_regions_report_nobody_and_are_ignored_in_draft_labels(cli, clip, scene, detector):
    everyone = detector(scene.image(0)).xyxy
    regions = boxes.to_xywh(everyone[:2]).round().astype(int).tolist()
    some = peddet.Detector(crop=(2, 2, 318, 254), exclude=regions)(scene.image(0))
    assert len(some) == 1 and boxes.iou(some.xyxy, everyone[2:]) > 0.7
    options = [word for region in regions for word in ("--exclude", ",".join(map(str, region)))]
    first = cli("detect", clip, "-o", "-", *options).out.splitlines()[0]
    assert [one["box"] for one in json.loads(first)["detections"]] == everyone[2:].round(2).tolist()
    cli("label", clip, "-o", "drafts", *options)
    labels = json.loads(Path("drafts/labels.json").read_text())["annotations"]
    assert [one["bbox"] for one in labels if one["iscrowd"]] == regions


def test_a_region_that_cannot_be_meant_is_refused_or_named(cli, clip):
    with pytest.raises(ValueError, match="each region to exclude"):
        peddet.Detector(exclude=(0, 0, 10, 10))
    assert cli("detect", clip, "--exclude", "0,0,10").status == 2
    assert "no pixel at 0,400" in cli("detect", clip, "--exclude", "0,400,640,112", "-o", "-").err


@pytest.mark.parametrize(
    ("line", "option"), [("detect a --crop 0,0,9,9 --crop=1,1,9,9", "--crop"), ("label a -o b --output c", "--output")]
)
def test_an_option_of_one_value_is_refused_when_given_twice(cli, line, option):
    cli(*line.split()).assert_one_line(option, "2 times", status=2)
