import csv
import shutil
from pathlib import Path

import pytest

from peddet.streaming import stream

RELEASES = Path(__file__).parent


def events():
    with Path("review/events.csv").open() as file:
        return [(row["kind"], row["track"], float(row["start"]), row["clip"]) for row in csv.DictReader(file)]


def test_a_stored_review_is_tracked_again_without_a_search(cli, monkeypatch):
    shutil.copytree(RELEASES / "review-1", ".", dirs_exist_ok=True)
    ((kind, track, start, _),) = events()
    monkeypatch.setattr(stream, "search", lambda *given: pytest.fail("a frame was searched again"))
    same = ("synthetic-drive.mp4", "--camera", "car.toml", "-m", RELEASES / "format-2" / "mirrored.npz", "--threads", 1)
    assert cli("review", *same, "--vehicle-width", 1.9).status == 0
    (now,) = events()
    assert now[:3] == (kind, track, pytest.approx(start, abs=0.5)) and kind == "warning"
    assert Path("review", now[3]).is_file() and Path("review/index.html").is_file()
