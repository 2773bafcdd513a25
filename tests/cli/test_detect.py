import csv
import json
import signal
import sys
import wave
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from peddet.detection.model import Model


@pytest.fixture
def clip(tmp_path, scene, write_video):
    images = [scene.image(0), np.zeros((256, 320), np.uint8), scene.image(9)]
    return Path(write_video(tmp_path / "clip.mkv", images).name)


@pytest.fixture
def stills(tmp_path, scene):
    (tmp_path / "stills").mkdir()
    for name in ("a.jpg", "a.png", "b.png"):
        cv2.imwrite(str(tmp_path / "stills" / name), scene.image(0))
    return Path("stills")


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def test_a_video_alone_gets_a_video_json_lines_and_a_summary(cli, clip):
    outcome = cli("detect", clip)
    assert (outcome.status, outcome.out) == (0, "")
    assert names() == ["clip.mkv", "clip.peddet.jsonl", "clip.peddet.mp4"]
    for words in ("6 boxes in 3 frames", "frames a second", "wrote clip.peddet.mp4", "wrote clip.peddet.jsonl"):
        assert words in outcome.err
    first, empty, _ = lines("clip.peddet.jsonl")
    flat = {"health": "blind", "stale": True, "status": "fault"}
    assert empty == {"source": "clip.mkv", "frame": 1, "time": 0.04, "detections": [], **flat}
    assert [list(found) for found in first["detections"]] == [["box", "confidence"]] * 3
    with av.open("clip.peddet.mp4") as container:
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx([0, 0.04, 0.08])


def test_every_format_holds_what_the_library_finds(cli, clip, detector):
    outcome = cli("detect", clip, *["-o", "-", "-o", "r.csv", "-o", "r.json", "-o", "r.txt", "-o", "new/drawn"])
    expected = [[f.index, *one.xyxy[0], *one.confidence] for f, found in detector.stream(clip) for one in found]

    def corners(x, y, width, height):
        return [x, y, x + width, y + height]

    printed = map(json.loads, outcome.out.splitlines())
    for table in (
        [[line["frame"], *found["box"], found["confidence"]] for line in printed for found in line["detections"]],
        np.loadtxt("r.csv", delimiter=",", skiprows=1, usecols=(1, 3, 4, 5, 6, 7)),
        [[r["image_id"] - 1, *corners(*r["bbox"]), r["score"]] for r in json.loads(Path("r.json").read_text())],
        [[r[0] - 1, *corners(r[2] - 1, r[3] - 1, r[4], r[5]), r[6]] for r in np.loadtxt("r.txt", delimiter=",")],
    ):
        np.testing.assert_allclose(table, expected, atol=0.011)
        assert [row[-1] for row in table] == [row[-1] for row in expected]
    assert names() == ["clip.mkv", "new", "r.csv", "r.json", "r.txt"]
    assert names("new/drawn") == [f"clip-00000{index}.png" for index in range(3)]


def test_start_and_end_keep_the_frames_numbers_times_and_boxes(cli, scene, write_video, stills):
    clip = write_video(Path("walk.mkv"), [scene.image(step) for step in range(3)])
    whole = cli("detect", clip, "-o", "-").out.splitlines()
    assert cli("detect", clip, "--start", 0.04, "-o", "-").out.splitlines() == whole[1:]
    assert cli("detect", clip, "--end", 0.08, "-o", "-").out.splitlines() == whole[:2]
    (second,) = cli("detect", stills, "--fps", 2, "--start", 0.5, "--end", 1, "-o", "-").out.splitlines()
    assert (json.loads(second)["frame"], json.loads(second)["time"]) == (1, 0.5)
    cli("detect", clip, "--start", 9).assert_one_line(clip, "no frame in that time")
    cli("detect", clip, "--start", 2, "--end", 1).assert_one_line("--end", status=2)


def test_stills_of_one_name_keep_their_own_pictures(cli, stills):
    assert cli("detect", stills).status == cli("detect", stills / "b.png", "--candidates").status == 0
    assert names("stills.peddet") == ["a-2.png", "a.png", "b.png"]
    assert [(line["frame"], line["time"]) for line in lines("stills.peddet.jsonl")] == [(0, None), (1, None), (2, None)]
    assert cv2.imread("b.peddet.png").shape == (512, 1280, 3)


def test_confidence_and_candidate_limits(cli, clip):
    def count(*options):
        return len(json.loads(cli("detect", clip, "-o", "-", *options).out.splitlines()[0])["detections"])

    assert count("--confidence", 0) > count() > count("--max-candidates", 1) > count("--confidence", 1) == 0


def test_a_name_does_not_become_a_formula(cli, clip):
    cli("detect", clip.rename("=1+1.mkv"), "-o", "r.csv")
    assert {row["source"] for row in csv.DictReader(Path("r.csv").read_text().splitlines())} == {"./=1+1.mkv"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such name")
def test_a_carriage_return_in_a_name_stays_in_its_cell(cli, clip):
    cli("detect", clip.rename("a\r=1+1.mkv"), "-o", "r.csv")
    with Path("r.csv").open(newline="") as file:
        assert {row["source"] for row in csv.DictReader(file)} == {"a\r=1+1.mkv"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.mp4", None, "no such file"),
        ("empty.mp4", b"", "empty"),
        ("empty.png", b"", "empty"),
        ("notes.txt", b"some words\n" * 500, "not a video"),
        ("notes.mp4", b"some words\n" * 500, "not a video"),
        ("noise.avi", np.random.default_rng(0).bytes(9000), "not a video"),
        ("notes.jpg", b"some words", "not an image"),
        ("cut.png", cv2.imencode(".png", np.eye(99, dtype=np.uint8))[1].tobytes()[:90], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_source_gets_one_line_and_no_outputs(cli, name, content, cause):
    if content is not None:
        Path(name).write_bytes(content)
    cli("detect", name).assert_one_line(name, cause)
    assert names() == [name] * (content is not None)


def test_sound_is_not_video(cli):
    with wave.open("sound.wav", "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    cli("detect", "sound.wav").assert_one_line("sound.wav", "no video")


def test_a_bad_model_gets_one_line(cli, clip):
    cli("detect", clip, "--model", "defualt").assert_one_line("defualt", "accurate, classic, paper")
    cli("detect", clip, "--model", clip).assert_one_line(clip, "not a peddet model")


def test_bad_files_do_not_stop_the_good_ones(cli, stills):
    (stills / "a.png").write_text("broken")
    assert cli("detect", "absent.mp4", stills, "-o", "r.jsonl").status == 1
    assert [line["frame"] for line in lines("r.jsonl")] == [0, 2]


def test_inputs_are_never_overwritten(cli, clip, stills):
    video = clip.rename("clip.mp4")
    Path("alias.mp4").hardlink_to(video)
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for source, output in [(video, video), (video, "stills/../alias.mp4"), (stills, stills), ("stills/b.png",) * 2]:
        cli("detect", source, "-o", output).assert_one_line("never overwritten", status=2)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


@pytest.mark.parametrize(("output", "cause"), [("r.xyz", "unknown"), ("r.png", "one frame"), ("r.txt", "one sequence")])
def test_an_output_that_cannot_hold_the_result_is_wrong_usage(cli, clip, stills, output, cause):
    cli("detect", clip, stills, "-o", output).assert_one_line(output, cause, status=2)


def test_an_interruption_keeps_the_frames_done(cli, clip, monkeypatch):
    detect = Model.detect

    def interrupted_on_the_blank_frame(self, heat, *timer):
        if not heat.any():
            signal.raise_signal(signal.SIGINT)
        return detect(self, heat, *timer)

    monkeypatch.setattr(Model, "detect", interrupted_on_the_blank_frame)
    assert cli("detect", clip, "--threads", 1).status == 130
    with av.open("clip.peddet.mp4") as container:
        assert len(list(container.decode(video=0))) == len(lines("clip.peddet.jsonl")) == 2
