"""A recorded synthetic drive with its rate, its motion and its events."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import peddet
from peddet.sources.finding import find_sources
from peddet.training.synthetic.drives import Drive, Person

RATE, SPEED, START = 10, 8, 1_700_000_000 * 10**9
CAMERA = peddet.Camera(height=1.2, focal_length=375, principal_point=(160, 128), size=(320, 256))
WARN = ("-m", "classic", "--camera", "car.toml", "--warn", "-o", "-")


@pytest.fixture(scope="module")
def approach():
    """Someone stands in the lane, 18 m ahead at first."""
    return [Drive(CAMERA, SPEED, [Person(18)]).image(k / RATE) for k in range(12)]


@pytest.fixture
def detect(cli):
    Path("car.toml").write_text("height = 1.2\nfocal_length = 375")

    def detect(*arguments):
        """The frames' results, and the lines that were said."""
        outcome = cli("detect", *arguments, *WARN)
        return [json.loads(line) for line in outcome.out.splitlines()], outcome.err

    return detect


@pytest.fixture
def drive(approach, write_video, tmp_path):
    return write_video(tmp_path / "drive.mkv", approach, range(0, 1200, 100))


def warned(lines):
    return [line["frame"] for line in lines if any(person["warning"] for person in line["detections"])]


def people(lines):
    return [line["detections"] for line in lines]


def log(speed, times):
    Path("can.csv").write_text("time,speed\n" + "".join(f"{time},{speed}\n" for time in times))
    return "--motion", "can.csv"


def test_stills_take_their_rate_from_fps_or_are_refused(cli, detect, drive, approach):
    Path("stills").mkdir()
    for k, image in enumerate(approach):
        cv2.imwrite(f"stills/{k}.png", image)
    lines, _ = detect("stills", "--fps", RATE)
    assert people(lines) == people(detect(drive)[0]) and lines[-1]["time"] == 1.1
    assert detect(*sorted(Path("stills").iterdir()), "--fps", RATE)[0] == lines
    cli("detect", "stills", *WARN).assert_one_line("has no times", "--fps")


def test_a_log_gives_what_a_steady_speed_does(detect, drive):
    lines, said = detect(drive, *log(SPEED, np.arange(13) / 10))
    assert people(lines) == people(detect(drive, "--speed", SPEED)[0])
    assert warned(lines) and "can.csv: reading the time from 'time'" in said and "picture alone" not in said


def test_a_log_that_the_picture_contradicts_is_a_line_and_an_event(detect, drive):
    lines, said = detect(drive, *log(0, np.arange(13) / 10), "--events", "events.csv")
    assert warned(lines) == warned(detect(drive)[0]) and "the picture alone is used" in said
    assert {row["kind"] for row in csv.DictReader(Path("events.csv").read_text().splitlines())} == {"warning", "motion"}


def test_the_library_takes_a_rate_and_a_log(cli, approach):
    detector = peddet.Detector("classic", camera=CAMERA)
    results = list(detector.stream(approach, track=True, fps=RATE, motion=Path(log(SPEED, [0, 0.4, 0.8, 1.2])[1])))
    assert results[-1][0].time == 1.1
    assert results[2][1].velocity[0, 0] == pytest.approx(-SPEED, abs=0.5)  # sooner than the picture tells it
    with pytest.raises(ValueError, match="fps must be"):
        detector.stream(approach, fps=0)


def test_a_log_that_does_not_cover_the_drive_is_pointed_out(detect, drive):
    lines, said = detect(drive, *log(SPEED, 1.7e9 + np.arange(13) / 10))
    assert warned(lines) and "taken to begin with the first frame" in said and "picture alone" not in said
    assert "at 0.5 s, can.csv has no speed until the end" in detect(drive, *log(SPEED, [0, 0.1, 0.2]))[1]
    assert "at 0.4 s, can.csv has no speed until 1.0 s" in detect(drive, *log(SPEED, [0, 0.1, 1, 1.1]))[1]
    assert "give only one" in detect(drive, *log(SPEED, [0, 1]), "--speed", 1)[1]


@pytest.fixture
def bag(ros2, approach, tmp_path):
    types = ros2.store.types

    def odometry(stamp, speed, ahead):
        speed = complex(speed)
        vector, still = types["geometry_msgs/msg/Vector3"], np.zeros(36)
        twist = types["geometry_msgs/msg/Twist"](vector(speed.real, speed.imag, 0), vector(0, 0, 0))
        place = types["geometry_msgs/msg/Point"](ahead, 0, 0), types["geometry_msgs/msg/Quaternion"](0, 0, 0, 1)
        pose = types["geometry_msgs/msg/PoseWithCovariance"](types["geometry_msgs/msg/Pose"](*place), still)
        moving = types["geometry_msgs/msg/TwistWithCovariance"](twist, still)
        return types["nav_msgs/msg/Odometry"](ros2.header(stamp), "car", pose, moving)

    def bag(name, speeds, travelled=0):
        entries = []
        for k, image in enumerate(approach):
            stamp = START + k * 10**8
            entries += [(topic, stamp, odometry(stamp, speed, k * travelled)) for topic, speed in speeds.items()]
            entries.append(("/thermal", stamp, ros2.image(image, stamp=stamp)))
        return ros2.write(tmp_path / name, entries)

    return bag


def test_a_bag_s_only_odometry_is_used_and_of_several_one_is_named(detect, bag):
    assert "/odom: reading the speed from linear.x" in detect(bag("one", {"/odom": SPEED}))[1]
    two = bag("two", {"/odom": SPEED, "/parked": 0})
    assert "give --motion one of /odom, /parked" in detect(two)[1]
    assert "picture alone" not in detect(two, "--motion", "odom")[1]
    lines, said = detect(two, "--motion", "/parked")
    assert warned(lines) and "picture alone" in said
    assert "one of /odom, /parked" in detect(two, "--motion", "/gps")[1]
    assert "until 0.9 s" in detect(two, *log(SPEED, START / 1e9 + np.arange(9, 13) / 10))[1]
    assert "does not cover" in detect(two, *log(SPEED, START / 1e9 - np.arange(9, 13)))[1]


@pytest.mark.parametrize(("velocity", "cause"), [(0, "a pose that moves but no speed"), (8j, "east and north")])
def test_odometry_that_is_not_the_vehicle_s_does_not_end_the_warnings(detect, bag, velocity, cause):
    lines, said = detect(bag("drive", {"/odom": velocity}, travelled=0.8), "--motion", "odom")
    assert warned(lines) and cause in said


def test_each_warning_and_fault_is_one_row_and_a_fault_is_no_warning(detect, approach, write_video):
    write_video(Path("stuck.mkv"), approach + approach[-1:] * 9, range(0, 2100, 100))
    lines, said = detect("stuck.mkv", "--speed", SPEED, "--events", "events.csv", "-o", "people.mcap")
    first = lines[warned(lines)[0]]
    (person,) = first["detections"]
    rows = list(csv.reader(Path("events.csv").read_text().splitlines()))
    assert rows == [
        ["kind", "source", "start", "end", "track", "ttc", "distance"],
        ["warning", "stuck.mkv", str(first["time"]), "1.5", "1", str(person["ttc"]), str(person["distance"])],
        ["frozen", "stuck.mkv", "1.6", "2.0", "", "", ""],
    ]
    bag = find_sources("people.mcap")[0]
    (health,) = (topic for topic in bag.topics() if topic.name == "/peddet/health")
    assert [message.data for _, message in bag.contents(health)] == [line["health"] for line in lines]
    assert "1 warning in 1.5 s of footage without faults, or 2,400.0 an hour" in said
    assert "fault: the picture was frozen in 5 of 21 frames" in said


@pytest.mark.parametrize("events", ["can.csv", "results.csv"])
def test_events_replace_no_input_and_no_other_output(detect, drive, events):
    lines, said = detect(drive, *log(SPEED, [0, 1]), "-o", "results.csv", "--events", events)
    assert not lines and "choose another" in said
