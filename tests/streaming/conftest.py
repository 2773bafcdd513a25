import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.detection.detections import View

FRAME = np.array([0, 0, 640, 512])


@pytest.fixture
def sight(rng):
    """Stands in for a detector on a synthetic drive: true boxes with 2% of noise, cut by the frame.

    It loses people of whom a third is outside, and its camera does not know of the drive's pitching.
    """

    def sight(drive, time):
        ahead = [one for one in drive.people if drive.relative(one.place_at(time), time).real > 0.5]
        whole = np.reshape([drive.box(person, time) for person in ahead], (-1, 4))
        whole += rng.normal(0, 0.02, whole.shape) * boxes.heights(whole)[:, None]
        found = whole.clip(0, np.tile(FRAME[2:], 2))
        found = found[
            (boxes.areas(found) > 2 / 3 * boxes.areas(whole)) & ((whole[:, 2:] - whole[:, :2]).max(axis=1) >= 26)
        ]
        road = drive.camera.road((512, 640))
        view = View((512, 640), FRAME, rng.random((4, 4)), road, threshold=0.4)
        return peddet.Detections(found, np.full(len(found), 0.95), view=view)

    return sight
