import hashlib

import cv2
import numpy as np
import pytest

from peddet.evaluation.labelled import LabelledFrame, LabelledSet, picture_digest
from peddet.training.splits import fingerprint

pytestmark = pytest.mark.filterwarnings("ignore::peddet.PeddetWarning")


def labelled(path, image, *options):
    cv2.imwrite(str(path), image, options)
    labels = LabelledSet(path, [LabelledFrame(1, path, np.array([[1.0, 2, 11, 42]]), np.empty((0, 4)))])
    return labels, [picture_digest(labels.frames[0].read())]


def test_a_released_run_knows_frames_that_now_decode_differently(tmp_path, scene):
    swapped = (scene.image(0) * np.uint16(9) + 7000).byteswap()
    released = hashlib.sha256(picture_digest(swapped) + b"[[[1.0, 2.0, 10.0, 40.0]], []]").hexdigest()
    labels, digests = labelled(tmp_path / "a.png", swapped)
    assert digests != [picture_digest(swapped)]
    assert fingerprint(labels, digests, released) == released
    swapped[5, 5] += 256
    assert fingerprint(*labelled(tmp_path / "a.png", swapped), released) != released


def test_the_same_files_or_the_same_pixels_match_and_nothing_else(tmp_path, scene):
    labels, digests = labelled(tmp_path / "a.png", scene.image(0))
    recorded = fingerprint(labels, digests)
    assert fingerprint(labels, [b"what a later decoder gives"], recorded) == recorded
    assert fingerprint(*labelled(tmp_path / "a.pgm", scene.image(0)), recorded) == recorded
    assert fingerprint(*labelled(tmp_path / "a.png", scene.image(1)), recorded) != recorded
