import json
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import tifffile

VIDEOS = {
    "a.mkv": {},
    "h264.mkv": {"codec": "libx264", "options": {"g": "5"}},
    "a.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p", "form": "avi"},
    "a.ts": {"codec": "libx264", "form": "mpegts", "options": {"g": "5"}},
}


@pytest.fixture(scope="module")
def images(scene):
    return [scene.image(index)[60:188, :160] for index in range(30)]


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("name", VIDEOS)
@pytest.mark.parametrize("harm", ["none", "cut", "overwritten"])
def test_a_damaged_video_gives_what_it_can_and_says_where(cli, tmp_path, images, write_video, name, harm):
    content = bytearray(write_video(tmp_path / name, images, **VIDEOS[name]).read_bytes())
    with av.open(name) as container:
        packet = [packet for packet in container.demux() if packet.size][15]
    middle = packet.pos + packet.size // 2
    if harm == "cut":
        del content[middle:]
    elif harm == "overwritten":
        content[middle : middle + packet.size // 3] = np.random.default_rng(0).bytes(packet.size // 3)
    (tmp_path / name).write_bytes(content)
    outcome = cli("detect", "-m", "classic", name, "-o", "r.jsonl", "-o", "r.mp4", "-o", "r.json")
    read = len(lines("r.jsonl"))
    assert (outcome.status, f"{name}: damaged or cut short near frame 1" in outcome.err) == (harm != "none",) * 2
    assert {"none": 30, "cut": 15, "overwritten": 29}[harm] <= read <= 30
    assert isinstance(json.loads(Path("r.json").read_text()), list)
    with av.open("r.mp4") as container:
        assert len(list(container.decode(video=0))) == read


def test_a_title_in_latin_1_is_no_damage(cli, tmp_path, images, write_video):
    content = write_video(tmp_path / "a.avi", images[:2], codec="mpeg4", form="avi").read_bytes()
    assert b"Lavf" in content
    (tmp_path / "a.avi").write_bytes(content.replace(b"Lavf", "Köln".encode("latin-1")))
    assert cli("detect", "-m", "classic", "a.avi", "-o", "r.jsonl").status == 0


def test_a_tiff_cut_short_gives_its_pages(cli, tmp_path, images):
    cv2.imwritemulti(str(tmp_path / "a.tif"), images)
    content = (tmp_path / "a.tif").read_bytes()
    (tmp_path / "a.tif").write_bytes(content[: len(content) // 2])
    outcome = cli("detect", "-m", "classic", "a.tif", "-o", "r.jsonl")
    assert (outcome.status, "a.tif: damaged or cut short near page 1" in outcome.err) == (1, True)
    assert len(lines("r.jsonl")) in (14, 15)


@pytest.mark.parametrize("suffix", [".tif", ".npy", ".png", ".jpg"])
def test_no_damage_to_a_still_gives_a_traceback(cli, tmp_path, images, rng, suffix):
    path = tmp_path / f"a{suffix}"
    save = {".npy": np.save, ".tif": tifffile.imwrite}.get(suffix, lambda name, image: cv2.imwrite(name, image))
    save(str(path), images[0][:20, :30])
    whole = np.fromfile(path, np.uint8)
    for attempt in range(60):
        content = whole[: rng.integers(len(whole))].copy() if attempt < 10 else whole.copy()
        if attempt >= 10:
            content[rng.integers(2, 200, 3)] = rng.integers(0, 256, 3)
        content.tofile(path)
        outcome = cli("detect", "-m", "classic", path.name, "-o", "-")
        assert outcome.status == 0 or f"peddet: {path.name}: " in outcome.err


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{"a": 1}]), "no .npy array of numbers"),
        (np.zeros(9), "(9,)"),
        (np.zeros((0, 50, 60)), "(0, 50, 60)"),
        (np.zeros((120, 160, 20), np.uint8), "frames on the first axis"),
        (np.zeros((50, 60), complex), "complex128"),
    ],
)
def test_an_array_that_is_no_stack_of_frames(cli, array, cause):
    np.save("a.npy", array)
    cli("detect", "a.npy").assert_one_line("a.npy", cause)


@pytest.mark.parametrize("side", [7000, 60000])
def test_a_giant_frame_is_refused_from_its_header(cli, side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    png = cv2.imencode(".png", np.zeros((8, 8), np.uint8))[1].tobytes()
    Path("a.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    tifffile.imwrite("a.tif", np.zeros((8, 8), np.uint8), metadata=None)
    with tifffile.TiffFile("a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[tag].overwrite(side)
    Path("a.y4m").write_bytes(b"YUV4MPEG2 W7000 H7000 F25:1 Cmono\nFRAME\n")
    for name in ("a.png", "a.tif", "a.y4m"):
        cli("detect", name).assert_one_line(name, "past the limit of 33,554,432 pixels")


def test_a_crop_outside_the_frame_is_named_once(cli, tmp_path, images, write_video):
    write_video(tmp_path / "a.mkv", images)
    cli("detect", "a.mkv", "--crop", "0,0,640,512").assert_one_line("a.mkv", "outside the 160x128 frame")
    assert (
        cli("detect", "-m", "classic", "a.mkv", "--crop", "0,0,0,9").status
        == cli("detect", "-m", "classic", "a.mkv", "--crop", "9x9").status
        == 2
    )


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
@pytest.mark.parametrize("more", [[], ["-o", "r.mp4"]])
def test_a_full_disk_leaves_whole_lines(tmp_path, detector, repository, more):
    detector.warmup()
    limit = 100_000 if more else 5000
    program = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit})); import peddet.__main__"
    clip = repository / "sample_data" / "synthetic-street.mp4"
    command = [sys.executable, "-c", program, "detect", clip, "-o", "r.jsonl", *more]
    outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (outcome.returncode, len(outcome.stderr.splitlines())) == (1, 1), outcome.stderr
    assert "cannot be written" in outcome.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["r.jsonl"]
    frames = [line["frame"] for line in lines(tmp_path / "r.jsonl")]
    assert len(frames) > 5 and frames == list(range(len(frames)))


@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [
        ("old.seq", b"AFF\0", "FLIR's older AFF format"),
        ("V000.seq", b"\xed\xfe\0\0N\0o\0", "Norpix"),
        ("frames.raw", b"\1\2", "bare pixels"),
        ("phone.jpg", b"\0\0\0\x18ftypheic", "HEIF"),
        ("drive.mp4", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("drive.png", b"<!DOCTYPE html>", "web page"),
    ],
)
def test_a_format_that_is_not_read_is_not_called_damaged(cli, name, start, cause):
    Path(name).write_bytes(start + bytes(5000))
    outcome = cli("detect", "-m", "classic", name)
    outcome.assert_one_line(name, cause, "does not read")
    assert "damaged" not in outcome.err and "MP4" not in outcome.err
