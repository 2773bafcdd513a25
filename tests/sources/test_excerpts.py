import numpy as np
import pytest

from peddet import PeddetError
from peddet.sources import video
from peddet.sources.finding import find_sources
from peddet.sources.source import Control, Excerpt

X264 = {"codec": "libx264", "options": {"g": "20", "bf": "3", "sc_threshold": "0", "preset": "veryfast"}}
OPEN_GROUPS = {"codec": "libx264", "options": {"g": "20", "x264-params": "open-gop=1:b-adapt=0:scenecut=0"}}
FORMS = {
    "lossless.mkv": {},
    "b-frames.mp4": {"form": "mp4", **X264},
    "b-frames.ts": {"form": "mpegts", **X264},
    "b-frames.avi": {"form": "avi", **X264},
    "open.mkv": OPEN_GROUPS,
    "untimed.h264": {"form": "h264", **X264},
}


@pytest.fixture(scope="module")
def images():
    texture = np.random.default_rng(0).integers(0, 256, (8, 12), np.uint8).repeat(4, 0).repeat(4, 1)
    return [np.roll(texture, step, axis=1) // 2 + step // 4 for step in range(400)]


def read(path, excerpt=None):
    (source,) = find_sources(path)
    return [(frame.index, frame.time, frame.image.tobytes()) for frame in source.frames(Control(excerpt=excerpt))]


@pytest.mark.parametrize("name", FORMS)
def test_an_excerpt_has_the_frames_numbers_and_times_of_the_whole(name, images, write_video, tmp_path, rng):
    times = None if name.endswith(".avi") else np.cumsum(rng.integers(30, 60, len(images))).tolist()
    whole = read(path := write_video(tmp_path / name, images, times, **FORMS[name]))
    for _ in range(5):
        stretches = [(start, start + rng.integers(1, 30)) for start in rng.integers(0, 400, 3)]
        wanted = [frame for frame in whole if any(start <= frame[0] < end for start, end in stretches)]
        assert read(path, Excerpt(stretches, fps=1)) == wanted
    if times:
        seconds = [round(index / 30 if time is None else time, 6) for index, time, _ in whole]
        assert read(path, Excerpt([(seconds[250], seconds[270])])) == whole[250:270]
        assert read(path, Excerpt([(seconds[390], np.inf)])) == whole[390:]


@pytest.mark.parametrize("name", ["lossless.mkv", "b-frames.mp4"])
def test_most_frames_outside_it_are_not_decoded(name, images, write_video, tmp_path, monkeypatch):
    path, decoded, convert = write_video(tmp_path / name, images, **FORMS[name]), [], video._Converter.picture
    monkeypatch.setattr(video._Converter, "picture", lambda *given: decoded.append(1) or convert(*given))
    assert len(read(path, Excerpt([(12, 12.4)]))) == 10
    assert len(decoded) < 80


def test_damage_counts_only_within_it_and_an_empty_one_is_refused(images, write_video, tmp_path):
    path = write_video(tmp_path / "cut.mkv", images)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert len(read(path, Excerpt([(1, 2)]))) == 25
    with pytest.raises(PeddetError, match="cut short"):
        read(path, Excerpt([(1, 12)]))
    with pytest.raises(PeddetError, match="no frame in that time"):
        read(write_video(tmp_path / "short.mkv", images), Excerpt([(60, 70)]))
