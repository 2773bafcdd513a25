import itertools
import shutil
import sqlite3
import struct
import tracemalloc
import warnings
from contextlib import closing

import numpy as np
import pytest
import yaml

from peddet import PeddetError
from peddet.errors import PeddetWarning
from peddet.sources import bag_files
from peddet.sources.finding import find_sources
from peddet.sources.source import Control
from peddet.streaming.events import Tally

KINDS = ["bag", "bag bz2", "bag lz4", "sqlite3", "sqlite3 file", "sqlite3 message", "mcap", "mcap storage", "mcap file"]


def noise(count, shape=(48, 64)):
    """Frames that do not compress, so that each takes an equal share of a file."""
    return list(np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8))


def read(path, topic=None):
    """The frames, and what was said about them."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", PeddetWarning)
        control = Control(on_error=lambda error: warnings.warn(str(error), PeddetWarning, stacklevel=1))
        frames = [frame for source in find_sources(path, topic=topic) for frame in source.frames(control)]
    return frames, [str(one.message) for one in heard if one.category is PeddetWarning]


def numbers(frames, images):
    """Which of the images each frame is."""
    known = {image.tobytes(): number for number, image in enumerate(images)}
    return [known.get(frame.image.tobytes()) for frame in frames]


def only_file(bag):
    return bag if bag.is_file() else next(path for path in bag.iterdir() if path.name != "metadata.yaml")


def cut(bag, share):
    file = only_file(bag)
    file.write_bytes(file.read_bytes()[: round(share * file.stat().st_size)])
    if bag.is_dir():
        (bag / "metadata.yaml").unlink()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_bag_gives_its_frames_at_their_header_stamps(kind, write_bag):
    images = noise(12)
    bag = write_bag(kind, images)
    bag = bag.rename(bag.with_stem("100% #1?é"))
    before = sorted(bag.parent.rglob("*"))
    for path in {bag, only_file(bag)}:
        frames, said = read(path)
        assert (numbers(frames, images), said) == (list(range(12)), [])
        assert [(frame.index, frame.time, frame.source) for frame in frames] == [
            (k, k / 25, str(path)) for k in range(12)
        ]
    (source,) = find_sources(bag)
    assert (source.name, source.count()) == ("100% #1?é", 12)
    assert sorted(bag.parent.rglob("*")) == before


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_bag_gives_what_it_holds_and_then_says_so(kind, write_bag):
    images = noise(40, (200, 320))
    bag = write_bag(kind, images)
    cut(bag, 0.7)
    frames, (error,) = read(bag)
    assert 24 <= len(frames) <= 28
    assert numbers(frames, images) == list(range(len(frames)))
    assert f"cut short near frame {len(frames)} " in error
    assert f"{len(frames)} frames were read" in error


@pytest.mark.parametrize("compression", ["", "lz4"])
def test_the_chunk_that_a_ros_1_recorder_never_closed_is_read(compression, ros1, tmp_path):
    images = noise(5)  # in one chunk
    bag = ros1.write(tmp_path / "drive.bag", ros1.drive(images), compression=compression)
    content = bytearray(bag.read_bytes())
    chunk = content.index(b"compression=") - 20
    chunk = next(k for k in range(chunk, chunk + 20) if content[k] not in b" \0")
    size_at = chunk + 4 + struct.unpack_from("<I", content, chunk)[0]
    (size,) = struct.unpack_from("<I", content, size_at)
    struct.pack_into("<I", content, size_at, 0)
    struct.pack_into("<Q", content, content.index(b"index_pos=") + 10, 0)
    (tmp_path / "drive.bag.active").write_bytes(content[: size_at + 4 + size])
    frames, (error,) = read(tmp_path / "drive.bag.active")
    assert numbers(frames, images) == [0, 1, 2, 3, 4]
    assert "5 frames were read" in error


def test_messages_that_a_dead_recorder_left_in_sqlite_s_log_are_read(write_bag, tmp_path):
    images = noise(3)
    file = only_file(write_bag("sqlite3", images))
    (tmp_path / "dead").mkdir()
    with closing(sqlite3.connect(file, isolation_level=None)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute(
            "INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, timestamp, data FROM messages"
        )
        for name in ("drive.db3", "drive.db3-wal"):
            shutil.copy(file.with_name(name), tmp_path / "dead" / name.replace("drive", "dead_0"))
    before = {path: path.read_bytes() for path in (tmp_path / "dead").iterdir()}
    assert numbers(read(tmp_path / "dead")[0], images) == [0, 1, 2, 0, 1, 2]
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.parametrize("kind", ["bag", "sqlite3", "mcap storage"])
def test_frames_behind_a_hole_are_read(kind, write_bag):
    images = noise(60, (200, 320))
    file = only_file(write_bag(kind, images))
    with file.open("r+b") as damaged:
        damaged.seek(file.stat().st_size // 3)
        damaged.write(bytes(200_000))
    frames, (error,) = read(file)
    assert numbers(frames, images)[-10:] == list(range(50, 60))
    assert "damaged" in error


@pytest.mark.parametrize("kind", ["bag", "bag lz4", "sqlite3", "sqlite3 message", "mcap", "mcap storage"])
def test_any_damage_gives_frames_or_one_line(kind, write_bag, rng):
    file = only_file(write_bag(kind, noise(4, (4, 4))))
    whole = np.frombuffer(file.read_bytes(), np.uint8)
    telling = np.flatnonzero((whole != 0) & (whole != ord(" ")))  # the rest is mostly padding
    for trial in range(60):
        damaged = whole.copy()
        damaged[rng.choice(telling, 4) + rng.integers(-3, 1, 4)] = rng.choice([0, 1, 127, 255], 4)
        file.write_bytes(damaged[: rng.choice(telling) if trial % 3 == 0 else None].tobytes())
        frames, said = read(file)
        assert len(frames) == 4 or said
        assert all(len(line.splitlines()) == 1 for line in said)


def mcap(*records):
    body = b"".join(struct.pack("<BQ", kind, len(content)) + content for kind, content in records)
    return b"\x89MCAP0\r\n" + body + b"\x89MCAP0\r\n"


def texts(*words):
    return b"".join(struct.pack("<I", len(word)) + word for word in words)


def test_an_mcap_of_ros_1_messages_among_others_needs_no_chunks_or_summary(ros1, tmp_path):
    images = noise(2)
    records = [(1, texts(b"ros1", b"")), (3, b"\1\0" + texts(b"sensor_msgs/Image", b"ros1msg", b""))]
    records += [(4, b"\1\0\1\0" + texts(b"thermal", b"ros1", b"")), (4, b"\2\0\0\0" + texts(b"/log", b"json", b""))]
    for k, image in enumerate(images):
        stamp = 10**9 + k * 10**8
        content = bytes(ros1.serialise(ros1.image(image, stamp=stamp), "sensor_msgs/msg/Image"))
        for channel, message in ((1, content), (2, b"{}")):
            records.append((5, struct.pack("<HIQQ", channel, k, stamp, stamp) + message))
    (tmp_path / "converted.mcap").write_bytes(mcap(*records, (15, bytes(4)), (2, bytes(20))))
    frames, said = read(tmp_path / "converted.mcap", "/thermal")
    assert (numbers(frames, images), said) == ([0, 1], [])


@pytest.fixture
def split_bag(ros2, tmp_path):
    """A folder of 11 parts with a frame each, so that part 10 must follow part 9."""
    images, folder = noise(11), tmp_path / "split"
    folder.mkdir()
    for k, image in enumerate(images):
        part = ros2.write(tmp_path / f"part{k}", ros2.drive([image], start=10**9 + k * 10**8))
        only_file(part).rename(folder / f"split_{k}.mcap")
    listed = {"relative_file_paths": [f"split/split_{k}.mcap" for k in range(11)]}
    (folder / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": listed}))
    return folder, images


@pytest.mark.parametrize("metadata", ["sound", "named", "empty", "zeros", "lost", "partial"])
def test_a_split_bag_is_one_recording_whatever_became_of_its_metadata(metadata, split_bag):
    folder, images = split_bag
    if metadata in ("empty", "zeros"):
        (folder / "metadata.yaml").write_bytes(bytes(500 if metadata == "zeros" else 0))
    if metadata == "partial":
        listed = {"rosbag2_bagfile_information": {"relative_file_paths": ["split_0.mcap"]}}
        (folder / "metadata.yaml").write_text(yaml.safe_dump(listed))
    if metadata == "lost":
        (folder / "metadata.yaml").unlink()
    frames, said = read(folder / "metadata.yaml" if metadata == "named" else folder)
    assert (numbers(frames, images), said) == (list(range(11)), [])
    assert [(frame.index, frame.time) for frame in frames] == [(k, k / 10) for k in range(11)]


@pytest.mark.parametrize("kind", ["bag", "sqlite3", "mcap"])
def test_parts_are_joined_by_their_times_however_they_are_named_or_listed(kind, ros1, ros2, tmp_path):
    ros, images, folder = ros1 if kind == "bag" else ros2, noise(8), tmp_path / "drives"
    folder.mkdir()
    starts = {"7_z": 0, "b": 80, "a_2": 160, "next day": 86_400_000}  # milliseconds
    for k, (name, start) in enumerate(starts.items()):
        entries = ros.drive(images[2 * k : 2 * k + 2], start=10**9 + start * 10**6)
        part = ros.write(tmp_path / (f"{k}.bag" if kind == "bag" else str(k)), entries, kind)
        part = part if kind == "bag" else only_file(part)
        part.rename(folder / f"{name}{part.suffix}")
    listed = Tally().find([str(path) for path in sorted(folder.iterdir())])
    for sources in (find_sources(folder), find_sources(folder / "*"), listed):
        assert [source.name for source in sources] == ["7_z", "next day"]
        frames = list(sources[0].frames())
        assert numbers(frames, images) == list(range(6))
        assert [frame.time for frame in frames] == [k / 25 for k in range(6)]
    sources[1].files[0].unlink()
    assert [source.name for source in find_sources(folder)] == ["drives"]


@pytest.mark.parametrize("listed", ["split_{}.mcap.zstd", "old_name_{}.mcap"])
def test_parts_that_were_unpacked_or_renamed_are_found(listed, split_bag):
    folder, images = split_bag
    names = {"relative_file_paths": [listed.format(k) for k in range(11)]}
    (folder / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": names}))
    frames, said = read(folder)
    assert (numbers(frames, images), said) == (list(range(11)), [])


def test_stamps_at_another_pace_than_the_recorder_s_are_pointed_out(ros2, tmp_path):
    entries = [("/thermal", k * 10**8, ros2.image(image, stamp=k * 5 * 10**7)) for k, image in enumerate(noise(30))]
    _, (notice,) = read(ros2.write(tmp_path / "slow", entries))
    assert "different paces" in notice


def test_a_missing_or_empty_part_costs_only_its_own_frames(split_bag):
    folder, images = split_bag
    (folder / "split_10.mcap").write_bytes(b"")
    frames, (error,) = read(folder)
    assert numbers(frames, images) == list(range(10))
    assert "cut short near frame 10" in error
    (folder / "split_3.mcap").unlink()
    frames, (error,) = read(folder)
    assert len(frames) == 9
    assert "lacks split_3.mcap" in error


def test_a_folder_gives_its_bags_only_if_it_has_no_other_footage(write_bag, write_video, tmp_path):
    for name in ("b", "a"):
        write_bag("bag", noise(1), name)
    assert [source.name for source in find_sources(tmp_path)] == ["a", "b"]
    write_video(tmp_path / "clip.mkv", noise(1))
    assert [source.name for source in find_sources(tmp_path)] == ["clip"]
    assert [source.name for source in find_sources(tmp_path / "*.bag")] == ["a", "b"]


@pytest.mark.parametrize("kind", ["bag", "sqlite3", "mcap", "cut mcap"])
def test_of_several_image_topics_one_must_be_named(kind, ros1, ros2, tmp_path):
    ros, images = ros1 if kind == "bag" else ros2, noise(5)
    entries = itertools.chain(ros.drive(images[:2], "/left"), ros.drive(images[2:], "/right"))
    bag = ros.write(tmp_path / ("two.bag" if kind == "bag" else "two"), entries, kind.split()[-1])
    if kind == "cut mcap":
        cut(bag, 0.99)
        bag = only_file(bag)
    assert read(bag) == (
        [],
        [f"{bag}: has several image topics: /left (2 frames), /right (3 frames); choose one with --topic"],
    )
    assert numbers(read(bag, "/right")[0], images) == [2, 3, 4]
    assert numbers(read(bag, "left")[0], images) == [0, 1]
    assert read(bag, "/gear")[1] == [
        f"{bag}: has no images on /gear; give --topic one of /left (2 frames), /right (3 frames)"
    ]


def test_files_without_images_are_refused_with_what_they_are(ros2, tmp_path):
    gear = ros2.write(tmp_path / "gear", itertools.islice(ros2.drive(noise(1)), 1))
    assert "only /gear (std_msgs/msg/String)" in read(gear)[1][0]
    with closing(sqlite3.connect(tmp_path / "notes.db3")) as notes:
        notes.execute("CREATE TABLE notes (line)")
    assert "a database, but no ROS 2 bag" in read(tmp_path / "notes.db3")[1][0]
    for content in (b"", b"not a bag"):
        (tmp_path / "text.bag").write_bytes(content)
        assert "not a ROS bag" in read(tmp_path / "text.bag")[1][0]


def test_zero_stamps_give_the_recorder_s_times_and_one_notice(ros2, tmp_path):
    entries = [("/thermal", 10**9 + k * 10**8, ros2.image(image, stamp=0)) for k, image in enumerate(noise(4))]
    frames, (notice,) = read(ros2.write(tmp_path / "zero", entries))
    assert [frame.time for frame in frames] == [0, 0.1, 0.2, 0.3]
    assert "the recorder's times are used" in notice


def test_an_image_that_does_not_fit_its_shape_is_skipped_and_explained(ros2, tmp_path):
    images = noise(3)
    entries = list(ros2.drive(images))
    entries[3][2].height = 50
    frames, (error,) = read(ros2.write(tmp_path / "odd", entries))
    assert numbers(frames, images) == [0, 2]
    assert "near frame 1 (an image of 64x50 mono8 with a step of 64 has 3,072 bytes)" in error


@pytest.mark.parametrize("kind", ["bag", "bag bz2", "mcap storage", "sqlite3 message"])
def test_what_unpacks_past_the_limit_is_refused(kind, write_bag, monkeypatch):
    bag = write_bag(kind, [np.zeros((1024, 1200), np.uint8)])
    monkeypatch.setattr(bag_files, "MAX_RECORD_BYTES", 2**20)
    with pytest.raises(PeddetError, match="past the limit of 1 MiB"):
        next(find_sources(bag)[0].frames())


@pytest.mark.parametrize("kind", ["bag", "sqlite3 file", "mcap storage"])
def test_a_bag_is_read_a_chunk_at_a_time(kind, write_bag):
    (source,) = find_sources(write_bag(kind, [np.zeros((256, 320), np.uint8)] * 250))  # 20 MB
    next(source.frames())  # loads the message types
    tracemalloc.start()
    try:
        assert sum(1 for _ in source.frames()) == 250
        assert tracemalloc.get_traced_memory()[1] < 6e6
    finally:
        tracemalloc.stop()
