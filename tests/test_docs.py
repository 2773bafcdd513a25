import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from packaging.requirements import Requirement

import peddet
from peddet.training.synthetic.drives import Drive, Person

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


@pytest.mark.parametrize("page", ["README.md", "docs/tables.md", "docs/health.md"])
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


def test_the_reference_is_current(repository):
    written = (repository / "docs" / "reference.md").read_text(encoding="utf-8")
    assert written == runpy.run_path(str(repository / "tools" / "reference.py"))["page"](), "run tools/reference.py"
    assert {f"## {name}" for name in peddet.__all__} <= set(written.splitlines())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere(repository):
    for page in [*repository.glob("*.md"), *repository.glob("docs/*.md"), *repository.glob("models/*.md")]:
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


def test_the_fixed_camera_examples_see_what_happens_in_the_sample(run_examples):
    # One walker crosses the line at frame 18 and the zone from frame 27 to 49. The others stay clear of both.
    page = run_examples("docs/fixed-cameras.md")
    assert len(page["intruders"]) == 1
    assert (page["line"].in_count, page["line"].out_count) == (0, 1)


def test_the_commands_for_a_mast_give_its_pitch_and_true_distances(cli, repository, write_video, rng):
    mast = peddet.Camera(height=6, pitch=18, field_of_view=45, size=(400, 320))
    yards = [Drive(mast, 0, [Person(complex(rng.uniform(10, 20), left)) for left in (-3, 0, 3)]) for _ in range(15)]
    write_video(Path("yard.mkv"), [yard.image(time) for time, yard in enumerate(yards)])
    calibrate, detect = re.findall(
        r"^peddet (\w+ yard.*)", (repository / "docs/fixed-cameras.md").read_text(), re.MULTILINE
    )
    assert cli(*calibrate.split()).status == cli(*detect.split()).status == 0
    camera = peddet.Camera.load("mast.toml")
    assert camera.pitch == pytest.approx(18, abs=1.5)
    found = peddet.Detector(camera=camera)(yards[0].image(0))
    assert sorted(found.distance) == pytest.approx(sorted(one.place.real for one in yards[0].people), rel=0.1)
