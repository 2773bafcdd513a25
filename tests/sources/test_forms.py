"""One clip, saved in every way that cameras and people save them, gives the same people."""

import itertools
import json

import av
import cv2
import matplotlib
import numpy as np
import pytest
import tifffile
from PIL import Image

import peddet
from peddet import boxes
from peddet.sources.heat.colours import known_palettes
from peddet.training.synthetic.scenes import Scene

H264 = {"codec": "libx264", "form": "mp4", "options": {"crf": "23", "preset": "veryfast"}}


@pytest.fixture(scope="module", params=["synthetic", "real"])
def clip(request):
    if request.param == "synthetic":
        return np.array([Scene(1).image(3 * index) for index in range(6)])
    with av.open(request.getfixturevalue("real_data") / "clips" / "camel-21.mp4") as container:
        return np.array([f.to_ndarray(format="gray") for f in itertools.islice(container.decode(video=0), 0, 480, 20)])


@pytest.fixture
def comes_back(cli, clip, detector):
    """Asserts that `detect` on a source finds the clip's own boxes, and returns its messages."""

    def check(source, *options, lossless=False, back=lambda index, found: found):
        # In the 8-bit networks of `accurate`, the last digit of a rescaled frame can move a box by a pixel.
        model, reference = ("classic", peddet.Detector("classic")) if lossless else ("accurate", detector)
        outcome = cli("detect", source, "-m", model, "-o", "-", *options)
        lines = [json.loads(line) for line in outcome.out.splitlines()]
        assert (outcome.status, len(lines)) == (0, len(clip)), outcome.err
        overlaps, count = [], 0
        for index, (image, line) in enumerate(zip(clip, lines, strict=True)):
            found = back(index, np.reshape([one["box"] for one in line["detections"]], (-1, 4)))
            overlaps += boxes.iou(reference(image).xyxy, found).max(axis=1, initial=0).tolist()
            count += len(found)
        assert len(overlaps) >= 2 * len(clip)
        if lossless:
            assert (min(overlaps) > 0.95, count) == (True, len(overlaps))
        assert np.mean(np.array(overlaps) >= 0.5) >= 0.9
        assert count <= 1.25 * len(overlaps)
        return outcome.err

    return check


def counts(clip):
    return clip.astype(np.uint16) * 3 + 7000


def folder_of(path, images, name):
    path.mkdir()
    for number, image in enumerate(images, 7):  # so that 9 must come before 10
        (path / name.format(number)).write_bytes(cv2.imencode(name[name.rindex(".") :], image)[1].tobytes())
    (path / "Thumbs.db").write_text("stray")
    return path


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("{}.png", lambda clip: clip),
        ("12:30 %d кадр 帧 {}.PNG", counts),
        ("{}.pgm", counts),
        ("{}.TIFF", lambda clip: clip / np.float32(8) - 5),
        ("{}.bmp", lambda clip: np.stack([clip] * 3, axis=-1)),
        ("{}.png", lambda clip: np.stack([counts(clip)] * 3, axis=-1)),
        ("{}.png", lambda clip: np.stack([clip, clip, clip, np.full_like(clip, 255)], axis=-1)),
    ],
)
def test_folders_of_stills(tmp_path, clip, comes_back, name, form):
    comes_back(folder_of(tmp_path / "drive [1]", form(clip), name), lossless=True)


@pytest.mark.parametrize("form", [np.asarray, counts, lambda clip: np.stack([clip] * 3, axis=-1)])
def test_lossless_video_at_a_variable_rate(tmp_path, clip, comes_back, write_video, form):
    times = [index * (index + 30) for index in range(len(clip))]
    comes_back(write_video(tmp_path / "a.mkv", form(clip), times), lossless=True)


@pytest.mark.parametrize("options", [{}, {"compression": "lzw", "byteorder": ">"}, {"imagej": True}, {"bigtiff": True}])
def test_multi_page_tiff(tmp_path, clip, comes_back, options):
    tifffile.imwrite(tmp_path / "a.tif", counts(clip), **options)
    comes_back("a.tif", lossless=True)


def test_tiff_whose_white_is_zero(tmp_path, clip, comes_back):
    tifffile.imwrite(tmp_path / "a.tif", ~clip, photometric="miniswhite")
    comes_back("a.tif", lossless=True)


@pytest.mark.parametrize("form", [counts, lambda c: c / 8 - 5, lambda c: np.asfortranarray(c[..., None], np.int64)])
def test_npy_stacks(tmp_path, clip, comes_back, form):
    np.save(tmp_path / "a.npy", form(clip))
    comes_back("a.npy", lossless=True)


def test_degrees_with_nans(tmp_path, clip, comes_back, rng):
    degrees = np.where(rng.random(clip.shape[1:]) < 0.005, np.nan, clip / 8 - 5)
    degrees[:, :4] = np.nan
    np.save(tmp_path / "a.npy", degrees)
    comes_back("a.npy")


@pytest.mark.parametrize(("form", "top"), [(np.copy, 255), (counts, 16383), (counts, 65535)])
def test_dead_and_stuck_pixels(tmp_path, clip, comes_back, rng, form, top):
    frames, luck = form(clip), rng.random(clip.shape[1:])
    frames[:, luck < 0.002], frames[:, luck > 0.998] = 0, top
    frames[:, :, 130], frames[:, 40:42, 200:202] = 0, top
    np.save(tmp_path / "a.npy", frames)
    comes_back("a.npy")


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation_in_video(tmp_path, clip, comes_back, write_video, turns):
    stored = np.rot90(clip, -turns, axes=(1, 2))
    write_video(tmp_path / "a.mov", stored, codec="png", pix_fmt="gray", form="mov", rotation=90 * turns)
    comes_back("a.mov", lossless=True)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_every_exif_orientation(tmp_path, clip, comes_back, suffix):
    turn = Image.Transpose
    undo = [None, turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM]
    undo += [turn.TRANSPOSE, turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270]
    (tmp_path / "a").mkdir()
    for index, picture in enumerate(map(Image.fromarray, clip)):
        exif, way = Image.Exif(), undo[index % 8]
        exif[0x0112] = index % 8 + 1
        (picture if way is None else picture.transpose(way)).save(tmp_path / "a" / f"{index}.{suffix}", exif=exif)
    comes_back("a", lossless=True)


def test_odd_sizes(tmp_path, clip, comes_back, write_video):
    comes_back(write_video(tmp_path / "a.mkv", clip[:, :-1, :-3], pix_fmt="yuv420p"))


def test_a_size_change_midway(tmp_path, clip, comes_back, write_video):
    half, settings = len(clip) // 2, H264 | {"form": "mpegts"}
    with (tmp_path / "a.ts").open("wb") as file:
        write_video(file, clip[:half], **settings)
        larger = [cv2.resize(image, None, fx=1.5, fy=1.5) for image in clip[half:]]
        write_video(file, larger, [40 * index for index in range(half, len(clip))], **settings)
    content = bytearray((tmp_path / "a.ts").read_bytes())
    counters = {}
    for start in range(0, len(content), 188):  # one recorder numbers its packets without a break
        stream = bytes([content[start + 1] & 0x1F, content[start + 2]])
        counters[stream] = counters.get(stream, -1) + 1
        content[start + 3] = content[start + 3] & 0xF0 | counters[stream] % 16
    (tmp_path / "a.ts").write_bytes(content)
    comes_back("a.ts", "-o", "a.mp4", back=lambda index, found: found / (1.5 if index >= half else 1))


def test_a_crop_removes_telemetry_and_keeps_the_source_pixels(tmp_path, clip, comes_back, rng):
    frames = rng.integers(0, 65536, (len(clip), clip.shape[1] + 7, clip.shape[2] + 20), np.uint16)
    frames[:, 5:-2, 20:] = counts(clip)
    np.save(tmp_path / "a.npy", frames)
    crop = f"20,5,{clip.shape[2]},{clip.shape[1]}"
    comes_back("a.npy", "--crop", crop, lossless=True, back=lambda index, found: found - (20, 5, 20, 5))


def test_black_hot(tmp_path, clip, comes_back, write_video):
    comes_back(write_video(tmp_path / "a.mkv", 20000 - counts(clip)), "--palette", "black-hot", lossless=True)
    comes_back(write_video(tmp_path / "a.mp4", ~clip, **H264), "--palette", "black-hot")


def painted(clip, maker, name):
    if maker == "opencv":
        return np.array([cv2.applyColorMap(image, getattr(cv2, f"COLORMAP_{name.upper()}")) for image in clip])
    if maker == "matplotlib":
        return matplotlib.colormaps[name](clip, bytes=True)[..., 2::-1]
    return next(palette.colours for palette in known_palettes() if palette.name == name)[clip]


PALETTES = [("flir", "ironbow"), ("flir", "rainbow"), ("matplotlib", "rainbow"), ("matplotlib", "jet")]
PALETTES += [("opencv", name) for name in ("inferno", "jet", "rainbow", "turbo", "hot")]


@pytest.mark.parametrize(("maker", "name"), PALETTES)
def test_palettes_named_and_guessed(tmp_path, clip, comes_back, write_video, maker, name):
    colour = painted(clip, maker, name)
    exact = write_video(tmp_path / "a.mkv", colour)
    merges_levels = (maker, name) == ("matplotlib", "jet")
    assert "peddet:" not in comes_back(exact, "--palette", name, lossless=not merges_levels)
    compressed = write_video(tmp_path / "a.mp4", colour, **H264)
    assert "peddet:" not in comes_back(compressed, "--palette", name)
    (notice,) = [line for line in comes_back(compressed).splitlines() if line.startswith("peddet:")]
    assert "a.mp4" in notice and f"fits, {name}" in notice
