import av
import numpy as np
import pytest

from peddet import Detections
from peddet.output.drawing import annotate
from peddet.output.video import video_writer


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ([0, 0.04, 0.5, 0.52], [0, 0.04, 0.5, 0.52]),
        ([None] * 3, [0, 1 / 30, 2 / 30]),
        ([0, 0.1, 0], [0, 0.1, 0.2]),
        ([0], [0]),
    ],
)
def test_video_is_what_browsers_play_and_keeps_its_times(tmp_path, given, written):
    path = tmp_path / "12:30 %d.mp4"
    with video_writer(path) as add:
        for index, time in enumerate(given):
            add(np.full((129 + 40 * (index == 2), 165, 3), 200, np.uint8), time)
    with path.open("rb") as file, av.open(file) as container:
        frames = list(container.decode(video=0))
        assert container.streams.video[0].codec_context.name == "h264"
    assert [frame.time for frame in frames] == pytest.approx(written)
    assert {(frame.width, frame.height, frame.format.name) for frame in frames} == {(166, 130, "yuv420p")}
    assert all(abs(int(frame.to_ndarray(format="rgb24")[50, 50, 0]) - 200) < 4 for frame in frames)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_a_small_raw_frame_is_enlarged_and_stretched():
    image = np.tile(np.linspace(7000, 7200, 164).astype(np.uint16), (129, 1))
    picture = annotate(image, Detections(np.array([[50, 40, 70, 100]]), np.array([0.9])))
    assert picture.shape == (516, 656, 3)
    assert picture[5, 0, 0] < 5 and picture[5, -1, 0] > 250
    assert picture[300, 200].tolist() == picture[400, 240].tolist() == [80, 255, 80]


def test_candidates_stand_to_the_left_of_detections():
    box = np.array([[100, 100, 140, 200]])
    picture = annotate(np.zeros((512, 640), np.uint8), Detections(box, np.ones(1)), candidates=box + 200)
    left, right = np.hsplit(picture.any(axis=2), 2)
    assert (left[350, 300], left[150, 100], right[350, 300], right[150, 100]) == (True, False, False, True)
