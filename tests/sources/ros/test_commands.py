import itertools
import json
import re
import shlex
import subprocess
import sys

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

import peddet


def lines(text):
    return [{key: value for key, value in json.loads(line).items() if key != "source"} for line in text.splitlines()]


def recorded(path, topic="/peddet/detections"):
    """(when, message), decoded by the definitions that the file itself carries."""
    with AnyReader([path]) as reader:
        entries = [entry for entry in reader.messages() if entry[0].topic == topic]
        return [(when, reader.deserialize(content, connection.msgtype)) for connection, when, content in entries]


@pytest.mark.parametrize("kind", ["bag lz4", "sqlite3", "mcap"])
def test_a_bag_and_a_lossless_video_give_the_same_detections(kind, cli, street, write_bag, write_video, tmp_path):
    from_video = cli("detect", "-m", "classic", write_video(tmp_path / "drive.mkv", street), "--track", "-o", "-")
    from_bag = cli("detect", "-m", "classic", write_bag(kind, street), "--track", "-o", "-")
    assert from_bag.status == 0
    assert lines(from_bag.out) == lines(from_video.out)
    assert len(lines(from_bag.out)[-1]["detections"]) == 3


def test_the_topic_is_chosen_in_detect_label_calibrate_and_stream(cli, detector, street, ros2, tmp_path):
    entries = itertools.chain(ros2.drive(street[:1], "/left"), ros2.drive(street[:2], "/right"))
    bag = ros2.write(tmp_path / "two", entries)
    cli("detect", bag).assert_one_line("/left", "/right", "--topic")
    assert cli("detect", "-m", "classic", bag, "--topic", "/right").status == 0
    assert len((tmp_path / "two.peddet.jsonl").read_text().splitlines()) == 2
    assert cli("label", "-m", "classic", bag, "--topic", "/left", "-o", "drafts").err.startswith("1 frame with 3 boxes")
    calibrating = ("calibrate", bag, "--model", "classic", "--focal-length", 375, "-o", "car.toml")
    cli(*calibrating).assert_one_line("--topic")
    cli(*calibrating, "--topic", "/left").assert_one_line("people")  # it reads the frame, which shows too few
    assert [len(found) for _, found in detector.stream(bag, topic="/right")] == [3, 3]
    with pytest.raises(peddet.PeddetError, match="several image topics"):
        next(detector.stream(bag))


def test_an_mcap_of_results_has_each_frame_s_header_and_people(cli, street, write_bag, tmp_path):
    (tmp_path / "car.toml").write_text("height = 1.48\nfocal_length = 375\nprincipal_point = [160, 96]")
    bag = write_bag("mcap", street)
    outcome = cli("detect", "-m", "classic", bag, "--track", "--camera", "car.toml", "-o", "people.mcap", "-o", "-")
    results = recorded(tmp_path / "people.mcap")
    assert results[0][1].__msgtype__ == "vision_msgs/msg/Detection2DArray"
    for (when, result), (seen, image), line in zip(results, recorded(bag, "/thermal"), lines(outcome.out), strict=True):
        assert (when, repr(result.header)) == (seen, repr(image.header))
        for message, person in zip(result.detections, line["detections"], strict=True):
            box, (outcome,) = message.bbox, message.results
            centre, half = (
                np.array([box.center.position.x, box.center.position.y]),
                np.array([box.size_x, box.size_y]) / 2,
            )
            assert [*(centre - half), *(centre + half)] == pytest.approx(person["box"], abs=0.01)
            assert (outcome.hypothesis.class_id, outcome.hypothesis.score) == ("person", person["confidence"])
            assert message.id == str(person["track"])
            position = outcome.pose.pose.position
            assert [position.z, -position.x] == pytest.approx([person["distance"], person["lateral"]], abs=0.01)
    assert len(results[-1][1].detections) == 3


def test_an_mcap_can_hold_the_annotated_pictures_of_a_part_of_a_bag(cli, street, write_bag, tmp_path):
    bag = write_bag("mcap", street)
    whole = lines(cli("detect", bag, "-o", "-").out)
    part = ("--start", whole[1]["time"], "--end", whole[3]["time"])
    outcome = cli("detect", bag, *part, "--mcap-pictures", "-o", "people.mcap", "-o", "drawn/", "-o", "-")
    assert (outcome.status, lines(outcome.out)) == (0, whole[1:3])
    pictures = recorded(tmp_path / "people.mcap", "/peddet/image/compressed")
    assert [when for when, _ in pictures] == [when for when, _ in recorded(bag, "/thermal")[1:3]]
    for (_, message), still in zip(pictures, sorted((tmp_path / "drawn").iterdir()), strict=True):
        assert cv2.absdiff(cv2.imdecode(message.data, cv2.IMREAD_COLOR), cv2.imread(str(still))).mean() < 3
    cli("detect", bag, "--mcap-pictures").assert_one_line("--mcap-pictures", ".mcap", status=2)


def test_a_video_s_results_are_stamped_from_zero(cli, street, write_video, tmp_path):
    cli("detect", "-m", "classic", write_video(tmp_path / "drive.mkv", street[:3], [0, 40, 1500]), "-o", "people.mcap")
    stamps = [result.header.stamp for _, result in recorded(tmp_path / "people.mcap")]
    assert [(stamp.sec, stamp.nanosec) for stamp in stamps] == [(0, 0), (0, 40_000_000), (1, 500_000_000)]


def test_results_replace_no_part_of_a_bag_and_hold_one_recording(cli, street, write_bag):
    bag, other = write_bag("mcap", street[:1]), write_bag("bag", street[:1])
    cli("detect", bag, "-o", bag / "drive.mcap").assert_one_line("is an input", status=2)
    cli("detect", bag, other, "-o", "people.mcap").assert_one_line("one sequence", status=2)


def test_without_the_extra_one_line_gives_the_command(cli, street, write_bag, repository, monkeypatch):
    bag = write_bag("bag", street[:1])
    monkeypatch.setitem(sys.modules, "rosbags", None)
    cli("detect", bag).assert_one_line(bag, "pip install", "[ros]")
    clip = repository / "sample_data" / "synthetic-street.mp4"
    cli("detect", clip, "-o", "people.mcap").assert_one_line("people.mcap", "pip install", "[ros]", status=2)


def test_the_page_s_commands_for_a_bag_run(cli, repository, tmp_path):
    page = (repository / "docs" / "ros.md").read_text()
    ((script, bag),) = re.findall(r"^python (\S+) (\S+)$", page, re.MULTILINE)
    subprocess.run([sys.executable, repository / script, bag], check=True)
    for command in re.findall(r"^peddet (detect .*)", page, re.MULTILINE):
        assert cli(*shlex.split(command, comments=True)).status == 0
    results = [result for _, result in recorded(tmp_path / "people.mcap")]
    assert len(results) == len((tmp_path / "drive.peddet.jsonl").read_text().splitlines()) > 50
    assert len(results[20].detections) == 3


def test_a_review_takes_the_bags_beside_the_videos_of_a_folder(cli, street, write_bag, write_video, tmp_path):
    (tmp_path / "all").mkdir()
    write_bag("bag", street, "all/one")
    write_bag("sqlite3", street, "all/two")
    write_video(tmp_path / "all" / "three.mkv", street)
    assert cli("review", "all", "--threads", 1).status == 0
    first = (tmp_path / "review" / "events.csv").read_text()
    rows = [line.split(",") for line in first.splitlines()[1:]]
    assert [row[1] for row in rows] == ["all/one.bag"] * 3 + ["all/three.mkv"] * 3 + ["all/two"] * 3
    assert all((tmp_path / "review" / row[-1]).is_file() for row in rows)
    outcome = cli("review", "all/three.mkv", "--threads", 1)  # and the bags are found again unnamed
    assert "3/3" in outcome.err and (tmp_path / "review" / "events.csv").read_text() == first
