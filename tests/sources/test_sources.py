import cv2
import numpy as np
import pytest

from peddet.errors import PeddetError
from peddet.sources.finding import find_sources
from peddet.sources.source import Control


def frames_of(named):
    return [frame for source in find_sources(named) for frame in source.frames()]


@pytest.mark.parametrize(("dtype", "low"), [(np.uint8, 0), (np.uint16, 7000)])
@pytest.mark.parametrize("name", ["clip.mkv", "12:30 %d [é].MKV"])
def test_lossless_video_comes_back_exactly_and_on_time(tmp_path, rng, write_video, dtype, low, name):
    images = rng.integers(low, low + 256, (3, 33, 47)).astype(dtype)
    frames = frames_of(write_video(tmp_path / name, images, times=[80, 120, 500]))
    np.testing.assert_array_equal([frame.image for frame in frames], images, strict=True)
    assert [frame.time for frame in frames] == pytest.approx([0, 0.04, 0.42])


@pytest.mark.parametrize(("name", "dtype"), [("a.png", np.uint16), ("a.TIF", np.uint16), ("a.tiff", np.float32)])
def test_deep_stills_keep_their_values(tmp_path, rng, name, dtype):
    image = rng.uniform(7000, 7999, (20, 30)).astype(dtype)
    cv2.imwrite(str(tmp_path / name), image)
    np.testing.assert_array_equal(frames_of(tmp_path / name)[0].image, image, strict=True)


@pytest.mark.filterwarnings("ignore:.*skipped 1 .txt file")
def test_folders_and_globs_count_frames_naturally_and_skip_strays(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"f{number}.png"), np.full((4, 4), number, np.uint8))
    for stray in ("notes.txt", "._f1.png", "f1.peddet.png"):
        (tmp_path / stray).write_text("stray")
    assert [(frame.index, frame.image[0, 0]) for frame in frames_of(tmp_path)] == [(0, 1), (1, 2), (2, 10)]
    assert [frame.image[0, 0] for frame in frames_of(tmp_path / "f1*.png")] == [1, 10]
    with pytest.raises(PeddetError, match="no videos or images"):
        find_sources(tmp_path / "*.jpg")


def test_a_video_cut_short_gives_its_frames_and_then_says_so(tmp_path, repository):
    whole = (repository / "sample_data" / "synthetic-street.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    errors = []
    frames = list(find_sources(tmp_path / "cut.mp4")[0].frames(Control(errors.append)))
    assert 30 < len(frames) < 90
    assert "cut short near frame" in str(errors[0])


def test_the_real_16_bit_clip_holds_its_labelled_frames(real_data):
    frames = frames_of(real_data / "clips" / "lsi-drive-16bit.mkv")
    still = min((real_data / "thermal" / "images" / "extern" / "lsi-test04").iterdir())
    np.testing.assert_array_equal(frames[int(still.stem)].image, frames_of(still)[0].image, strict=True)
