"""Telling grey in several channels from colour."""

import math

import numpy as np

DRIFT = 12  # levels by which compression lets the channels of grey come apart
COLOURED_SHARE = 0.02  # of the pixels: less is a logo or a cursor


def is_coloured(image: np.ndarray) -> bool:
    """Whether an 8-bit (height, width, 3) picture has colour in more than a corner."""
    return bool(has_colour(sample(image)).mean() > COLOURED_SHARE)


def has_colour(pixels: np.ndarray) -> np.ndarray:
    return np.ptp(pixels, axis=1) > DRIFT


def sample(image: np.ndarray, count: int = 500) -> np.ndarray:
    """(n, channels): at least about `count` evenly spread pixels."""
    step = max(1, math.isqrt(image.shape[0] * image.shape[1] // count))
    return image[step // 2 % image.shape[0] :: step, step // 2 % image.shape[1] :: step].reshape(-1, image.shape[2])


def plain(image: np.ndarray) -> np.ndarray:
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
