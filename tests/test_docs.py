import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from packaging.requirements import Requirement

import peddet

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@pytest.fixture
def run_examples(repository, tmp_path, monkeypatch):
    """Runs a page's Python, and gives the names that it defined."""
    shutil.copytree(repository / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)

    def run(page):
        names = {}
        exec("\n".join(re.findall(r"```python\n(.*?)```", (repository / page).read_text(), re.DOTALL)), names)
        return names

    return run


@pytest.mark.parametrize("page", ["README.md", "docs/tables.md"])
def test_the_python_examples_run(page, run_examples, capsys):
    run_examples(page)
    assert capsys.readouterr().out


def test_the_library_s_examples_run_and_its_ros_callback_tracks_the_sample_s_people(run_examples):
    page = run_examples("docs/library.md")
    page["tracker"] = peddet.Tracker()
    for frame in page["frames"][:30]:
        header = SimpleNamespace(stamp=SimpleNamespace(sec=1_700_000_000, nanosec=round(frame.time * 1e9)))
        counts = frame.image.astype("<u2") * 8 + 7000
        image = {"height": 256, "width": 320, "encoding": "mono16", "is_bigendian": 0, "data": counts.tobytes()}
        found = page["people_in"](SimpleNamespace(header=header, **image))
    assert sorted(found.tracker_id) == [1, 2, 3]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere(repository):
    for page in [repository / "README.md", *repository.glob("docs/*.md"), *repository.glob("models/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"


def test_the_install_beside_opencv_names_every_other_dependency(repository, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (program,) = re.findall(r'^python -c "(.*)"$', (repository / "docs" / "install.md").read_text(), re.MULTILINE)
    subprocess.run([sys.executable, "-c", program], check=True)
    needed = tomllib.loads((repository / "pyproject.toml").read_text())["project"]["dependencies"]
    others = {str(Requirement(line)) for line in needed if not line.startswith("opencv")}
    written = {str(Requirement(line)) for line in (tmp_path / "rest.txt").read_text().splitlines()}
    assert written == {f"numpy=={np.__version__}", *others}


def test_the_worked_camera_file_gives_the_distance_that_the_page_says(repository, tmp_path):
    (example,) = re.findall(r"```toml\n(.*?)```", (repository / "docs" / "road.md").read_text(), re.DOTALL)
    (tmp_path / "car.toml").write_text(example)
    road = peddet.Camera.load(tmp_path / "car.toml").road((512, 640))
    assert np.round(road.locate(np.array([245]), np.array([288])), 1).tolist() == [[19.9], [2.0]]
