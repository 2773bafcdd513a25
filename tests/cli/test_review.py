import csv
import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest

from peddet import Camera
from peddet.output import drawing
from peddet.road.camera import as_toml
from peddet.runs import review_drive
from peddet.streaming import stream
from peddet.training.synthetic.drives import Drive, Person, roadside

CAMERA = Camera(height=1.2, focal_length=375, pitch=1.0, size=(320, 256))
SPEED, RATE = 6, 10
ON_THE_ROAD = ("--camera", "car.toml", "--threads", 1)


@pytest.fixture(scope="module")
def footage(tmp_path_factory, write_video):
    """Synthetic drives towards someone who stands 20 m ahead: in the lane, just beside it, and on the pavement."""
    folder = tmp_path_factory.mktemp("footage")
    for name, left in (("hit", 0), ("near", 1.6), ("past", 4)):
        drive = Drive(CAMERA, SPEED, [Person(complex(20, left))], roadside(np.random.default_rng(3), 60))
        images = [drive.image(frame / RATE) for frame in range(28)]
        if name == "past":  # and then the camera sticks
            images += images[-1:] * 12
        write_video(folder / f"{name}.mkv", images, [1000 * frame // RATE for frame in range(len(images))])
        (folder / f"{name}.csv").write_text("time,speed\n" + "".join(f"{step / 4},{SPEED}\n" for step in range(20)))
    return folder


@pytest.fixture
def drives(cli, footage):
    Path("car.toml").write_text(as_toml(CAMERA))
    return Path(shutil.copytree(footage, "drives"))


@pytest.fixture
def searched(monkeypatch):
    """An entry for each frame that the model has searched."""
    frames, search = [], stream.search
    monkeypatch.setattr(stream, "search", lambda *given: frames.append(1) or search(*given))
    return frames


def events(folder="review"):
    with Path(folder, "events.csv").open() as file:
        return list(csv.DictReader(file))


def on_the_page(folder="review"):
    text = Path(folder, "index.html").read_text()
    return json.loads(text.partition('type="application/json">')[2].partition("</script>")[0])["drives"]


def clips(folder="review"):
    return {path.relative_to(folder).as_posix() for path in Path(folder).glob("clips/*/*")}


def pictures(clip):
    with av.open(f"review/{clip}") as container:
        return [(frame.time, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]


def test_warnings_near_misses_and_faults_are_listed_with_their_clips(cli, drives):
    outcome = cli("review", drives, *ON_THE_ROAD)
    assert outcome.status == 0 and "review/index.html" in outcome.err
    warning, near_miss, fault = events()
    kinds = [(Path(one["source"]).stem, one["kind"]) for one in events()]
    assert kinds == [("hit", "warning"), ("near", "near-miss"), ("past", "frozen")]
    assert float(warning["start"]) == pytest.approx(20 / SPEED - 2, abs=0.35)
    assert float(warning["least_distance"]) == pytest.approx(20 - 2.7 * SPEED, abs=1)
    assert float(near_miss["clearance"]) == pytest.approx(1.6 - 0.9, abs=0.25)
    assert clips() == {one["clip"] for one in events()}

    hit, _, past = on_the_page()
    assert (hit["log"], hit["people"], hit["seconds"], hit["sound_seconds"]) == (
        "hit.csv",
        1,
        *[pytest.approx(2.7)] * 2,
    )
    assert past["seconds"] - past["sound_seconds"] == pytest.approx(4 - float(fault["start"]))
    (moment,) = hit["moments"]
    for seconds, distance, _ in moment["series"][-10:]:
        assert distance == pytest.approx(20 - SPEED * seconds, abs=1.2)
    for seconds, picture in pictures(warning["clip"]):
        is_framed_in_red = abs(picture[256, 1] - np.array(drawing.DANGER)).max() < 40
        assert is_framed_in_red == (moment["clip_start"] + seconds > moment["start"] - 0.01)


def test_the_events_are_those_of_detect(cli, drives):
    for name in ("hit", "past"):
        video, log = drives / f"{name}.mkv", drives / f"{name}.csv"
        cli("review", video, *ON_THE_ROAD, "-o", name)
        cli("detect", video, *ON_THE_ROAD, "--warn", "--motion", log, "--events", "events.csv", "-o", "-")
        (expected,), (reviewed,) = events("."), events(name)
        assert dict(list(reviewed.items())[: len(expected)]) == expected


def test_without_a_camera_each_person_is_an_event(cli, repository):
    assert cli("review", repository / "sample_data" / "synthetic-street.mp4", "--end", 1, "--threads", 1).status == 0
    assert sorted((one["kind"], one["track"]) for one in events()) == [("person", track) for track in "123"]
    assert len(clips()) == 3
    for one in events():
        assert 12 <= len(shown := pictures(one["clip"])) <= 16  # of a second at 30 frames
        assert (abs(shown[-1][1] - np.array(drawing.GUIDE)).max(axis=2) < 50).sum() > 200


def test_other_settings_search_nothing_and_give_the_events_of_a_fresh_run(cli, drives, searched):
    drive = drives / "hit.mkv"
    cli("review", drive, "--threads", 1)
    cli("review", drive, *ON_THE_ROAD)
    earlier = events()
    Path("lower.toml").write_text(as_toml(replace(CAMERA, height=1.1)))
    (drives / "hit.csv").write_text("time,speed\n0,5.5\n1,5.5\n2,5.5\n3,5.5\n")
    cli("review", drive, *ON_THE_ROAD)
    assert events() != earlier
    other = (drive, "--camera", "lower.toml", "--warn-time", 1, "--threads", 1)
    cli("review", *other)
    assert len(searched) == 28
    cli("review", *other, "-o", "fresh")
    assert events() == events("fresh") and clips() == clips("fresh")
    assert float(events()[0]["start"]) > float(earlier[0]["start"]) + 0.5


def test_drives_are_added_and_moved_and_changes_are_noticed(cli, drives, searched):
    def frames_searched(*arguments):
        searched.clear()
        assert cli("review", *arguments, *ON_THE_ROAD).status == 0
        return len(searched)

    assert frames_searched(drives / "hit.mkv") == frames_searched(drives / "near.mkv") == 28
    assert [one["kind"] for one in events()] == ["warning", "near-miss"]
    drives = drives.rename("moved")
    assert frames_searched(drives / "hit.mkv", drives / "near.mkv") == 0
    assert [one["source"] for one in events()] == ["moved/hit.mkv", "moved/near.mkv"]
    shutil.copy(drives / "hit.mkv", drives / "near.mkv")
    assert frames_searched(drives / "hit.mkv") == 28
    assert [one["kind"] for one in events()] == ["warning", "warning"]
    assert frames_searched(drives / "hit.mkv", "-m", "classic") == 56
    assert clips() == {one["clip"] for one in events()}

    before = events()
    (drives / "near.mkv").unlink()
    assert "no longer there" in cli("review", drives / "hit.mkv", "-m", "classic", *ON_THE_ROAD).err
    assert events() == before
    cli("review", drives / "hit.mkv", "-m", "classic", *ON_THE_ROAD, "--warn-time", 1)
    assert [one["source"] for one in events()] == ["moved/hit.mkv"] and on_the_page()[1]["problems"]


def test_a_stopped_run_goes_on_and_what_is_lost_is_made_again(cli, drives, searched, monkeypatch):
    def save_and_stop(path, frames, save=review_drive.storage.save):
        save(path, frames)
        if len(searched) == 20:
            raise KeyboardInterrupt

    command = ("review", drives / "hit.mkv", *ON_THE_ROAD)
    monkeypatch.setattr(review_drive, "FRAMES_A_FILE", 10)
    with monkeypatch.context() as patch:
        patch.setattr(review_drive.storage, "save", save_and_stop)
        assert cli(*command).status == 130
    assert not events() and "run the review again" in on_the_page()[0]["problems"][0]
    assert cli(*command).status == 0 and len(searched) == 28
    cli(*command, "-o", "fresh")
    assert events() == events("fresh") != []

    (Path("review") / events()[0]["clip"]).unlink()
    seen = sorted(Path("review").rglob("*.npz"))[1]
    seen.write_bytes(seen.read_bytes()[:5000])
    assert cli(*command).status == 0
    assert events() == events("fresh") and clips() == clips("fresh")


def test_a_damaged_drive_or_log_is_listed_and_stops_nothing(cli, drives):
    (drives / "empty.mp4").touch()
    (drives / "hit.csv").write_text("shopping\nmilk\n")
    (drives / "near.mkv").write_bytes((drives / "near.mkv").read_bytes()[:-30_000])
    (drives / "past.mkv").unlink()
    for _ in range(2):  # the second time from what was kept
        outcome = cli("review", drives, *ON_THE_ROAD)
        assert outcome.status == 1
        problems = [problem for drive in on_the_page() for problem in drive["problems"]]
        assert [one.partition(":")[0] for one in problems] == ["drives/empty.mp4", "drives/hit.csv", "drives/near.mkv"]
        assert all(problem in outcome.err for problem in problems)
        assert [one["kind"] for one in events()] == ["warning", "near-miss"] and len(clips()) == 2


def test_a_folder_of_other_files_or_of_a_newer_peddet_is_left_alone(cli, drives):
    cli("review", drives, "-o", drives).assert_one_line("drives", "other files", status=2)
    cli("review", drives, "--warn-time", 3).assert_one_line("--warn-time", "--camera", status=2)
    cli("review", "absent.mp4").assert_one_line("absent.mp4", "no such file")
    Path("review").mkdir()
    Path("review/review.json").write_text('{"format": 99}')
    cli("review", drives).assert_one_line("newer")
    assert [path.name for path in Path("review").iterdir()] == ["review.json"]


def test_a_review_among_the_drives_is_not_taken_for_more_of_them(cli, drives):
    Path("all/monday").mkdir(parents=True)
    (drives / "hit.mkv").rename("all/monday/hit.mkv")
    for _ in range(2):
        assert cli("review", "all", *ON_THE_ROAD, "-o", "all/review").status == 0
        assert [drive["name"] for drive in on_the_page("all/review")] == ["all/monday/hit.mkv"]


def test_two_workers_give_the_result_of_one_machine_though_one_is_killed(cli, drives):
    distributed = pytest.importorskip("distributed")
    cli("review", drives, *ON_THE_ROAD, "-m", "classic", "-o", "alone")
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **on_loopback) as cluster, distributed.Client(cluster) as client:
        address = cluster.scheduler_address
        worker = ["distributed.cli.dask_worker", address, "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        review = ["peddet", "review", drives, *ON_THE_ROAD, "-m", "classic", "--scheduler", address]
        children = [subprocess.Popen([sys.executable, "-m", *worker, "--nthreads", "1"], cwd="/") for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=300)
            children.append(subprocess.Popen([sys.executable, "-m", *map(str, review)]))
            while len(list(Path().glob("review/drives/*/drive.json"))) < 2 and children[2].poll() is None:
                time.sleep(0.01)
            assert all(client.processing().values())
            children[0].kill()
            assert children[2].wait(300) == 0
        finally:
            for child in children:
                child.kill()
                child.wait()
    assert events() == events("alone") != [] and clips() == clips("alone")
    assert on_the_page() == on_the_page("alone")


@pytest.mark.parametrize("separator", [",", ";"])
def test_label_takes_the_frames_of_needless_events_without_a_second_search(cli, drives, searched, separator):
    cli("review", drives / "hit.mkv", "--threads", 1)
    cli("label", "review", "-o", "set").assert_one_line("marks.csv", "--doubtful", status=2)
    (drive,) = on_the_page()
    event = drive["moments"][0]
    times = [str(event[end]).replace(".", "," if separator == ";" else ".") for end in ("start", "end")]
    rows = [["kind", "start", "end", "track", "mark", "drive_id"]]
    rows.append([event["kind"], *times, str(event["track"]), "needless", f"d{drive['id']}"])
    Path("review/marks.csv").write_text("".join(separator.join(row) + "\n" for row in rows))
    searched.clear()
    for folder, options, count in (("marked", (), 1), ("more", ("--doubtful", 3), 3)):
        assert cli("label", "review", *options, "-o", folder, "--threads", 1).status == 0
        names = [path.name for path in Path(folder, "images").iterdir()]
        assert f"hit-{event['frame']:06d}.png" in names and len(names) == count
    assert len(searched) == 4
    Path("review/marks.csv").write_text(Path("review/marks.csv").read_text().replace("needless", "needles"))
    cli("label", "review", "-o", "set").assert_one_line("marks.csv", "not of this review")
