"""Stills as the first release read them, by whose pixels its runs know their data."""

from pathlib import Path

import cv2
import numpy as np

from peddet.heat import channels
from peddet.heat.reader import HeatReader
from peddet.sources import stacks, stills


def read_heat(path: Path) -> np.ndarray:
    """Without the later corrections of byte order, sign, isotherms and a FLIR raw frame's orientation."""
    if stacks.is_stack(path):
        picture = channels.in_usual_type(channels.grey_or_colour(next(stacks.pictures(path))))
        if picture.dtype == np.float64:
            with np.errstate(over="ignore"):
                return picture.astype(np.float32)
    else:
        decoded = stills.decode(path)
        if decoded.degrees is not None and stills.has_same_shape(decoded.degrees, decoded.picture):
            return cv2.resize(decoded.degrees, decoded.picture.shape[1::-1])
        picture = channels.grey_or_colour(decoded.picture)
    return picture if picture.ndim == 2 else HeatReader().through_palette(picture, lambda message: None)
