"""Bring frames of any depth and gain to one scale."""

import math

import numpy as np

# People are a tiny, hot share of the pixels, so the upper percentile sits close to the top.
PERCENTILES = (0.5, 99.95)
SAMPLE_SIZE = 20_000
# No clipping to [0, 1]; this bound only keeps a wild pixel from overflowing the sums that follow.
LIMIT = 1000.0


def normalise(frame: np.ndarray) -> np.ndarray:
    """A new float32 image with the two percentiles at 0 and 1. A constant frame gives zeros."""
    if frame.dtype.kind == "f":
        frame = _filled(frame)
    step = max(1, math.isqrt(frame.size // SAMPLE_SIZE))
    precision = np.result_type(frame.dtype, np.float32)
    sample = frame[::step, ::step].astype(precision).ravel()
    ranks = (round(share / 100 * (sample.size - 1)) for share in PERCENTILES)
    low, high = (float(np.partition(sample, rank)[rank]) for rank in ranks)
    if high == low:
        low, high = float(frame.min()), float(frame.max())
    if high == low:
        return np.zeros(frame.shape, np.float32)
    image = frame.astype(precision, order="C")
    image -= low
    image *= 1 / (high - low)
    if frame.dtype.kind == "f":
        image.clip(-LIMIT, LIMIT, out=image)
    return image.astype(np.float32, copy=False)


def _filled(frame: np.ndarray) -> np.ndarray:
    finite = np.isfinite(frame)
    if finite.all():
        return frame
    return np.where(finite, frame, np.median(frame[finite]) if finite.any() else 0)
