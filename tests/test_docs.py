import csv
import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import typer
from packaging.requirements import Requirement

import peddet
from peddet.cli import app
from peddet.training.synthetic.drives import Drive, Person, ordinary_drive

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    """The arguments of each `peddet` command in a page's shell examples."""
    lines = re.findall(r"(?:^|\| |bin/)peddet (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def run_commands(cli, repository):
    """Runs a page's commands, each of which must succeed, and gives what the last one printed."""

    def run(page):
        for arguments in commands(repository / page):
            outcome = cli(*arguments)
            assert outcome.status == 0, outcome.err
        return outcome.out

    return run


@pytest.fixture
def run_examples(repository, tmp_path, monkeypatch):
    """Runs a page's Python, and gives the names that it defined."""
    shutil.copytree(repository / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)

    def run(page):
        names = {}
        exec("\n".join(blocks(repository / page, "python")), names)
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
    (example,) = blocks(repository / "docs" / "road.md", "toml")
    (tmp_path / "car.toml").write_text(example)
    road = peddet.Camera.load(tmp_path / "car.toml").road((512, 640))
    assert np.round(road.locate(np.array([245]), np.array([288])), 1).tolist() == [[19.9], [2.0]]


def test_the_fixed_camera_examples_see_what_happens_in_the_sample(run_examples):
    # One walker crosses the line at frame 18 and the zone from frame 27 to 49. The others stay clear of both.
    page = run_examples("docs/fixed-cameras.md")
    assert len(page["intruders"]) == 1
    assert (page["line"].in_count, page["line"].out_count) == (0, 1)


def test_the_commands_for_a_mast_give_its_pitch_and_true_distances(run_commands, write_video, rng):
    mast = peddet.Camera(height=6, pitch=18, field_of_view=45, size=(400, 320))
    yards = [Drive(mast, 0, [Person(complex(rng.uniform(10, 20), left)) for left in (-3, 0, 3)]) for _ in range(15)]
    write_video(Path("yard.mkv"), [yard.image(time) for time, yard in enumerate(yards)])
    run_commands("docs/fixed-cameras.md")
    camera = peddet.Camera.load("mast.toml")
    assert camera.pitch == pytest.approx(18, abs=1.5)
    found = peddet.Detector(camera=camera)(yards[0].image(0))
    assert sorted(found.distance) == pytest.approx(sorted(one.place.real for one in yards[0].people), rel=0.1)


def test_every_command_of_the_docs_is_accepted(repository):
    """This also covers those that need a camera, ROS or a cluster, or that train for minutes."""
    known = typer.main.get_command(app).commands
    shown = [line for page in [repository / "README.md", *repository.glob("docs/*.md")] for line in commands(page)]
    assert {name for name, *_ in shown} >= set(known) - {"benchmark", "info"}
    for name, *arguments in shown:
        known[name].make_context(name, arguments)


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text(encoding="utf-8-sig").splitlines()))


def test_the_first_commands_after_installing_find_people(run_commands):
    run_commands("docs/install.md")
    assert any('"box"' in results.read_text() for results in Path().glob("*.peddet.jsonl"))


def test_the_commands_of_detect_write_results_as_the_formats_show_them(run_commands, repository, write_video, scene):
    write_video(Path("drive.mkv"), [scene.image(index) for index in range(6)])
    run_commands("docs/detect.md")
    assert len({row["track"] for row in rows_of("people.csv")}) == 3
    (example,) = map(json.loads, blocks(repository / "docs" / "formats.md", "json"))
    written = json.loads(Path("drive.peddet.jsonl").read_text().splitlines()[0])
    assert list(written) == list(example)
    assert list(written["detections"][0]) == list(example["detections"][0])


def test_the_commands_of_evaluate_score_the_least_label_file(run_commands, repository, scene):
    (labels,) = blocks(repository / "docs" / "labels.md", "json")
    Path("labels.json").write_text(labels)
    cv2.imwrite("a.png", scene.image(0))
    Path("other-detector.json").write_text(json.dumps([json.loads(labels)["annotations"][0] | {"score": 0.9}]))
    assert json.loads(run_commands("docs/evaluate.md"))["ap50"] == pytest.approx(1)
    assert Path("curves.png").exists()


def test_the_commands_for_the_road_calibrate_and_give_distances(run_commands, write_video):
    drive = ordinary_drive(0, peddet.Camera(height=1.4, focal_length=400, pitch=2.5, size=(400, 300)), 16)
    write_video(Path("drive.mkv"), [drive.image(step / 4) for step in range(64)], range(0, 16_000, 250))
    lens = "image_width: 400\nimage_height: 300\ncamera_matrix: {data: [400, 0, 199.5, 0, 400, 149.5, 0, 0, 1]}"
    Path("camera_info.yaml").write_text(lens)
    run_commands("docs/road.md")
    assert peddet.Camera.load("car.toml").pitch == pytest.approx(2.5, abs=1)
    assert '"distance"' in Path("drive.peddet.jsonl").read_text()


@pytest.mark.parametrize(
    ("page", "video", "events"),
    [("docs/replay.md", "drive.mkv", "events.csv"), ("docs/review.md", "drives/one.mkv", "review/events.csv")],
)
def test_a_replay_and_a_review_list_someone_in_the_lane(page, video, events, run_commands, repository, write_video):
    Path("car.toml").write_text("height = 1.2\nfocal_length = 300\nsize = [320, 256]")
    Path("can.csv").write_text(*blocks(repository / "docs" / "replay.md", "csv"))
    Path("drives").mkdir()
    drive = Drive(peddet.Camera.load("car.toml"), 30 / 3.6, [Person(complex(16, 0))])
    write_video(Path(video), [drive.image(step / 25) for step in range(30)])
    run_commands(page)
    assert "warning" in {row["kind"] for row in rows_of(events)}


def test_the_commands_for_a_table_tell_two_distant_classes_apart(run_commands, rng):
    rows = [f"{rng.normal(8 * (row % 2))},{rng.normal()},{['well', 'ill'][row % 2]}" for row in range(100)]
    Path("patients.csv").write_text("\n".join(["fever,age,diagnosis", *rows]))
    Path("new-patients.csv").write_text("fever,age\n8,0\n0,0\n")
    run_commands("docs/tables.md")
    assert [row["prediction"] for row in rows_of("predictions.csv")] == ["ill", "well"]
    assert Path("careful.npz").exists()
