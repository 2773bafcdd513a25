import json
from dataclasses import replace

import pytest

import peddet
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
