import shutil
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def display():
    pytest.importorskip("tkinter")
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def test_the_window_shows_the_picture_and_closing_it_stops_the_run(display, monkeypatch, repository, tmp_path):
    # Tk ends the whole process when its display goes away, so it gets one of its own.
    monkeypatch.setenv("DISPLAY", display)
    program = """
import tkinter, numpy as np
from PIL import ImageGrab
update = tkinter.Tk.update
def looked_at(root):
    update(root)
    update(root)
    print((np.array(ImageGrab.grab()) == (80, 255, 80)).all(axis=2).sum())
    root.tk.call(root.protocol("WM_DELETE_WINDOW"))
tkinter.Tk.update = looked_at
import peddet.__main__
"""
    clip = repository / "sample_data" / "synthetic-street.mp4"
    command = [sys.executable, "-c", program, "detect", clip, "--show", "-o", "r.jsonl"]
    outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert int(outcome.stdout) > 1000  # pixels in the colour of boxes
    assert len((tmp_path / "r.jsonl").read_text().splitlines()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_is_said_plainly(cli, monkeypatch, repository):
    pytest.importorskip("tkinter")
    monkeypatch.delenv("DISPLAY", raising=False)
    cli("detect", repository / "sample_data", "--show").assert_one_line("--show", "no display", status=2)


def test_no_tk_is_said_plainly(cli, monkeypatch, repository):
    monkeypatch.setitem(sys.modules, "tkinter", None)
    cli("detect", repository / "sample_data", "--show").assert_one_line("--show", "no Tk", status=2)
