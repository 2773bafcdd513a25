"""Telling grey from colour, also where a camera has painted an isotherm red or blue on the grey."""

import math

import cv2
import numpy as np

DRIFT = 12  # levels by which compression lets the channels of grey come apart
COLOURED_SHARE = 0.02  # of the pixels: less is a logo, a cursor or an isotherm
ISOTHERM_SHARE = 0.3  # of the pixels: more is a palette
PAINT_SHARE = 0.4  # of an isotherm's coloured pixels are vivid, and the others are their fringe
VIVID = 80  # levels between red and blue, from which a pixel is paint and not the noise of compression
FRINGE = 24  # the same next to paint, where compression has thinned it
LEAST_PIXELS = 3  # of every second row and column
CONTRARY = 25  # levels by which paint's surroundings must differ from the picture, to overrule its colour

_AROUND = np.ones((3, 3), np.uint8)


def is_coloured(image: np.ndarray) -> bool:
    """Whether an 8-bit (height, width, 3) picture has colour in more than a corner."""
    return bool(has_colour(sample(image)).mean() > COLOURED_SHARE)


def has_colour(pixels: np.ndarray) -> np.ndarray:
    return np.ptp(pixels, axis=1) > DRIFT


def has_large_isotherm(image: np.ndarray) -> bool:
    """Whether a coloured picture is a grey scene with vivid areas, and not a palette's picture in a plain border."""
    pixels = sample(image)
    coloured = has_colour(pixels)
    if not 0 < coloured.mean() <= ISOTHERM_SHARE or is_paint(pixels[coloured]).mean() < PAINT_SHARE:
        return False
    lower, upper = np.percentile(pixels[~coloured, 1], (20, 80))
    return bool(upper - lower > 2)


def sample(image: np.ndarray, count: int = 500) -> np.ndarray:
    """(n, channels): at least about `count` evenly spread pixels."""
    height, width, depth = image.shape
    step = max(1, math.isqrt(height * width // count))
    return image[step // 2 % height :: step, step // 2 % width :: step].reshape(-1, depth)


def plain(image: np.ndarray) -> np.ndarray:
    """As `grey_or_colour`, with a small isotherm read as the end of the grey scale."""
    picture = grey_or_colour(image)
    was_colour = image.ndim == 3 and image.shape[2] >= 3 and image.dtype == np.uint8
    if picture.ndim == 2 and was_colour and np.count_nonzero(is_paint(image[::2, ::2])) >= LEAST_PIXELS:
        return unpainted(image[..., :3])
    return picture


def grey_or_colour(image: np.ndarray) -> np.ndarray:
    """One channel at its own depth if the picture is grey, else 8-bit colour. Alpha is dropped."""
    if image.ndim == 2:
        return image
    if image.shape[2] < 3:
        return image[..., 0]
    colour = image[..., :3]
    if image.dtype != np.uint8:
        pixels = np.nan_to_num(sample(colour))
        if (pixels == pixels[:, :1]).all():
            return colour[..., 1]
        white = next(top for top in (1, 255, 65535, math.inf) if pixels.max() <= top)
        colour = np.rint(np.nan_to_num(colour).clip(0, white) * (255 / white)).astype(np.uint8)
    return colour if is_coloured(colour) else image[..., 1]


def is_paint(pixels: np.ndarray) -> np.ndarray:
    """Which BGR pixels are vividly warm or cold in colour."""
    blue, red = pixels[..., 0], pixels[..., 2]
    return np.maximum(blue, red) - np.minimum(blue, red) > VIVID


def unpainted(picture: np.ndarray) -> np.ndarray:
    """One channel, in which paint has become white or black: the end of the scale that it stands for."""
    blue, green, red = cv2.split(np.ascontiguousarray(picture))
    typical = float(np.sort(green[::8, ::8], axis=None)[green[::8, ::8].size // 2])
    grey = green.copy()
    for excess, is_warm in ((cv2.subtract(red, blue), True), (cv2.subtract(blue, red), False)):
        paint = _grown(excess > VIVID) & (excess > FRINGE)
        edge = _grown(paint) & ~paint
        if not edge.any():
            continue
        # In black-hot, red lies amid the darkest grey.
        surroundings = float(green[edge].mean()) - typical
        is_white = is_warm if abs(surroundings) < CONTRARY else surroundings > 0
        grey[paint] = 255 if is_white else 0
    return grey


def _grown(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), _AROUND).astype(bool)


def in_usual_type(picture: np.ndarray) -> np.ndarray:
    """A copy as uint8, uint16, int16 or float32, or as float64 if its values need that."""
    if picture.dtype.name in ("uint8", "uint16", "int16"):
        return picture.astype(picture.dtype.name)
    try:
        with np.errstate(over="raise", invalid="ignore"):
            return picture.astype(np.float32)
    except FloatingPointError:
        return picture.astype(np.float64)
