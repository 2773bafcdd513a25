import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import peddet


@pytest.fixture(scope="module", params=["onnxruntime", "opencv"])
def followed(request, repository, tmp_path_factory):
    """A folder in which the page's commands for one runtime were run, but for those that install, and their output."""
    runtime = f"build/{request.param}"
    if not (repository / runtime).is_dir():
        pytest.skip(f"install {request.param} for C++ as docs/export.md says")
    folder = tmp_path_factory.mktemp("cpp")
    (folder / "build").mkdir()
    for name in ("examples", "sample_data", runtime):
        (folder / name).symlink_to(repository / name)
    blocks = re.findall(r"```sh\n(.*?)```", (repository / "docs" / "export.md").read_text(), re.DOTALL)
    (frame,) = (block for block in blocks if block.startswith("python"))
    (build,) = (block for block in blocks if runtime in block)
    script = frame + re.sub(r"micromamba .*\n", "", build)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = run(["bash", "-ec", script], folder, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def run(command, folder, **options):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)


def find_people(folder, picture):
    (folder / "other.pgm").write_bytes(picture)
    return run([folder / "build" / "cpp" / "find_people", "people.onnx", "other.pgm"], folder)


def assert_the_librarys_people(printed, image):
    rows = np.array(re.findall(r"^(\S+) (\S+) (\S+) (\S+) (\d\.\d+)$", printed, re.MULTILINE), float)
    expected = peddet.Detector("accurate")(image)
    assert len(rows) == len(expected) > 0
    np.testing.assert_allclose(rows[:, :4], expected.xyxy, atol=1)
    np.testing.assert_allclose(rows[:, 4], expected.confidence, atol=0.05)


def test_the_pages_commands_print_the_librarys_people(followed):
    folder, printed = followed
    assert_the_librarys_people(printed, cv2.imread(str(folder / "frame.pgm"), cv2.IMREAD_ANYDEPTH))


def test_sixteen_bits_and_a_comment_in_the_header(followed, scene):
    counts = 7000 + 8 * scene.image(0).astype(np.uint16)
    done = find_people(followed[0], b"P5\r\n# 640 512\n320 256\n16383\n" + counts.astype(">u2").tobytes())
    assert_the_librarys_people(done.stdout, counts)
    assert not done.stderr


@pytest.mark.parametrize(
    ("picture", "cause"),
    [(b"P5 256 320 255 ", "size of 320x256"), (b"P5 320 256 255 abc", "ends before"), (b"\x89PNG", "not a binary PGM")],
)
def test_a_wrong_picture_gets_one_line(picture, cause, followed):
    done = find_people(followed[0], picture)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "other.pgm" in done.stderr and cause in done.stderr
