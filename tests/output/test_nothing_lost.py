"""Recordings, labels and events that a run must neither replace nor lose. The footage is synthetic."""

import errno
import json
from pathlib import Path

import cv2
import pytest

from peddet.errors import PeddetError
from peddet.files import atomic


@pytest.fixture
def clip(scene, write_video, tmp_path):
    return write_video(tmp_path / "clip.mkv", [scene.image(k) for k in range(3)])


@pytest.fixture
def live(cli, clip, monkeypatch):
    """Runs `detect` on the clip as if it were a camera."""
    monkeypatch.setattr("peddet.sources.video.Video.is_live", True)
    return lambda *options: cli("detect", "-m", "classic", clip, *options)


@pytest.fixture
def mounted(monkeypatch, tmp_path):
    """A file that cannot be renamed over, as one that Docker mounts singly."""
    path, rename = tmp_path / "mounted.jsonl", Path.replace
    path.touch()

    def replace(self, target):
        if target == path:
            raise OSError(errno.EBUSY, "Device or resource busy")
        return rename(self, target)

    monkeypatch.setattr(Path, "replace", replace)
    return path


@pytest.mark.parametrize("options", [(), ("-o", "a.csv", "-o", "stills/", "--events", "events.csv")])
def test_a_second_live_run_keeps_the_first_one_s_files(live, options):
    def files():
        return {path: path.stat().st_ino for path in Path().rglob("*.*") if path.name != "clip.mkv"}

    assert live(*options).status == 0
    first = files()
    assert "is kept, and this run writes" in live(*options).err
    assert first.items() <= files().items() and len(files()) == 2 * len(first)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.json", '{"images": [], "annotations": []}'),
        ("tasks.json", '[{"id": 1, "annotations": []}]'),
        ("gt.txt", "1,1,10,20,20,40,1,-1,-1,-1\n"),
        ("frame.txt", "0 0.5 0.5 0.2 0.4\n"),
        ("boxes.csv", "filename,xmin,ymin,xmax,ymax\n"),
    ],
)
def test_results_replace_results_and_never_labels(cli, scene, name, content):
    cv2.imwrite("frame.png", scene.image(0))
    Path(name).write_text(content)
    cli("detect", "-m", "classic", "frame.png", "-o", name).assert_one_line(name, "holds labels", status=2)
    assert Path(name).read_text() == content
    results = Path("frame").with_suffix(Path(name).suffix)
    results.unlink(missing_ok=True)
    assert [cli("detect", "-m", "classic", "frame.png", "-o", results).status for _ in range(2)] == [0, 0]


def test_events_outlast_a_closed_pipe(cli, clip, monkeypatch):
    def closed(result):
        raise BrokenPipeError

    monkeypatch.setattr("peddet.output.writers._print_line", closed)
    assert "in 3 frames" in cli("detect", "-m", "classic", clip, "-o", "-", "--events", "events.csv").err
    assert Path("events.csv").read_text().startswith("kind,")


def test_a_file_that_cannot_be_renamed_over_gets_all_of_a_live_run(live, mounted):
    assert live("-o", mounted).status == 0
    assert [json.loads(line)["frame"] for line in mounted.read_text().splitlines()] == [0, 1, 2]


def test_a_result_that_can_replace_nothing_is_kept_beside_it(mounted, monkeypatch):
    def held_open(source, target):
        raise PermissionError(errno.EACCES, "Permission denied")

    atomic.write(mounted, "first")
    monkeypatch.setattr("shutil.copyfile", held_open)
    with pytest.raises(PeddetError, match=r"unsaved-mounted\.jsonl"):
        atomic.write(mounted, "second")
    assert {path.name: path.read_text() for path in mounted.parent.iterdir()} == {
        "mounted.jsonl": "first",
        "unsaved-mounted.jsonl": "second",
    }


@pytest.mark.parametrize(
    "options",
    ["--exclude 0,0,999,999", "--exclude 0,0,100,256 --exclude 100,0,220,256", "--crop 9,9,99,99 --exclude 9,9,99,99"],
)
def test_excluding_all_that_is_searched_is_refused(cli, clip, options):
    outcome = cli("detect", "-m", "classic", clip, "-o", "-", *options.split())
    assert outcome.status == 1 and "regions cover all" in outcome.err and not outcome.out
