import json
import multiprocessing
import os
import signal
import threading
from dataclasses import replace
from pathlib import Path

import pytest

import peddet
from peddet import boxes
from peddet.detection.finder import Finder
from peddet.streaming import stream
from peddet.streaming.step import Step


class Doorman(Step):
    """A toy step, which lets one more person through with each frame."""

    def __init__(self, notify):
        self.notify, self.room = notify, 0

    def see(self, result):
        self.room += 1
        return replace(result, found=result.found[: self.room])

    def finish(self):
        self.notify(f"closed with room for {self.room}")


@pytest.fixture
def clip(tmp_path, scene, write_video):
    return write_video(tmp_path / "a.mkv", [scene.image(index) for index in range(4)])


def test_a_new_step_runs_under_stream_and_detect_with_a_fresh_state_for_each_source(cli, clip, detector, monkeypatch):
    usual = stream.steps_for
    monkeypatch.setattr(stream, "steps_for", lambda *given: [*usual(*given), Doorman(notify=given[-1])])
    with pytest.warns(peddet.PeddetWarning, match="a.mkv: closed with room for 4"):
        assert [len(found) for _, found in detector.stream(clip)] == [1, 2, 3, 3]
    outcome = cli("detect", clip, clip, "-m", "classic", "-o", "-")
    assert [len(json.loads(line)["detections"]) for line in outcome.out.splitlines()] == [1, 2, 3, 3] * 2
    assert outcome.err.count("a.mkv: closed with room for 4") == 2


def test_the_summary_tells_boxes_from_people(cli, clip):
    assert cli("detect", clip, "-m", "classic", "-o", "-").err.startswith("12 boxes in 4 frames, at ")
    tracked = cli("detect", clip, clip, "-m", "classic", "-o", "-", "--track")
    assert tracked.err.startswith("6 people tracked, as 12 boxes in 8 frames, at ")


def test_results_are_the_same_on_any_number_of_threads(cli, tmp_path, scene, write_video):
    clip = write_video(tmp_path / "a.mkv", [scene.image(index) for index in range(0, 48, 3)])
    Path("car.toml").write_text("height = 1.48\nfocal_length = 375\nprincipal_point = [160, 96]")
    one, five = (cli("detect", clip, "--camera", "car.toml", "--warn", "-o", "-", "--threads", n).out for n in (1, 5))
    assert one == five and one.count('"track"') > 20
    for n in (1, 5):
        cli("label", clip, "--every", 2, "-o", f"by-{n}", "--threads", n)
    assert Path("by-1/labels.json").read_text() == Path("by-5/labels.json").read_text()


def test_frames_are_searched_at_once(cli, clip, monkeypatch):
    find, searched, together = Finder.find, multiprocessing.Value("i"), multiprocessing.Barrier(3, timeout=20)

    def waiting_for_the_others(*given):
        if searched.value:  # the first frame goes alone
            together.wait()
        searched.value = 1
        return find(*given)

    monkeypatch.setattr(Finder, "find", waiting_for_the_others)
    assert cli("detect", clip, "-m", "classic", "-o", "-", "--threads", 3).status == 0


def workers():
    """Threads other than the progress bar's daemon, and processes, which only Linux forks and lists."""
    listings = Path(f"/proc/{os.getpid()}/task").glob("*/children")
    processes = {child for listing in listings for child in listing.read_text().split()}
    return processes | {thread for thread in threading.enumerate() if not thread.daemon}


def test_an_interruption_on_several_threads_keeps_the_first_frames(cli, tmp_path, scene, write_video, monkeypatch):
    class Interrupter(Step):
        def see(self, result):
            if result.frame.index == 2:
                signal.raise_signal(signal.SIGINT)
            return result

    monkeypatch.setattr(stream, "steps_for", lambda *given: [Interrupter()])
    clip, before = write_video(tmp_path / "a.mkv", [scene.image(0)] * 30), workers()
    assert cli("detect", clip, "-m", "classic", "-o", "r.jsonl", "--threads", 3).status == 130
    assert [json.loads(line)["frame"] for line in Path("r.jsonl").read_text().splitlines()] == [0, 1, 2]
    assert workers() <= before


def test_excluded_regions_report_nobody_and_are_ignored_in_draft_labels(cli, clip, scene, detector):
    everyone = detector(scene.image(0)).xyxy
    regions = boxes.to_xywh(everyone[:2]).round().astype(int).tolist()
    some = peddet.Detector("classic", crop=(2, 2, 318, 254), exclude=regions)(scene.image(0))
    assert len(some) == 1 and boxes.iou(some.xyxy, everyone[2:]) > 0.7
    options = [word for region in regions for word in ("--exclude", ",".join(map(str, region)))]
    first = cli("detect", clip, "-m", "classic", "-o", "-", *options).out.splitlines()[0]
    assert [one["box"] for one in json.loads(first)["detections"]] == everyone[2:].round(2).tolist()
    cli("label", clip, "-m", "classic", "-o", "drafts", *options)
    labels = json.loads(Path("drafts/labels.json").read_text())["annotations"]
    assert [one["bbox"] for one in labels if one["iscrowd"]] == regions


def test_a_region_that_cannot_be_meant_is_refused_or_named(cli, clip):
    with pytest.raises(ValueError, match="each region to exclude"):
        peddet.Detector("classic", exclude=(0, 0, 10, 10))
    assert cli("detect", clip, "--exclude", "0,0,10").status == 2
    assert "no pixel at 0,400" in cli("detect", clip, "-m", "classic", "--exclude", "0,400,640,112", "-o", "-").err


@pytest.mark.parametrize(
    ("line", "option"), [("detect a --crop 0,0,9,9 --crop=1,1,9,9", "--crop"), ("label a -o b --output c", "--output")]
)
def test_an_option_of_one_value_is_refused_when_given_twice(cli, line, option):
    cli(*line.split()).assert_one_line(option, "2 times", status=2)
