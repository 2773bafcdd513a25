"""Temperatures from the raw counts of a radiometric FLIR camera."""

import struct

import numpy as np

_FREEZING = 273.15  # kelvin


def celsius(signals: np.ndarray, camera: bytes, byte_order: str) -> np.ndarray:
    """Planck's law, less what the object reflects and what the air and a window halfway to it radiate.

    `camera` is FLIR's record of the calibration. The offsets are those of ExifTool's table of FLIR tags.
    """

    def numbers(layout: str, offset: int) -> np.ndarray:
        return np.array(struct.unpack_from(byte_order + layout, camera, offset), np.float64)

    emissivity, metres, reflected, air, window, clearness, humidity = numbers("6f4xf", 0x20)
    r1, b, f = numbers("3f", 0x58)
    zero, r2 = numbers("if", 0x308)
    alpha = numbers("2f", 0x70)
    beta = numbers("2f", 0x78)
    (share,) = numbers("f", 0x80)

    def signal(kelvin: float) -> float:
        return r1 / (r2 * (np.exp(b / kelvin) - f)) - zero

    saturated = np.exp(np.polyval([6.8455e-7, -2.7816e-4, 6.939e-2, 1.5587], air - _FREEZING))
    water = saturated * (humidity / 100 if humidity > 2 else humidity)  # a few cameras give percent
    half_way = np.exp(-np.sqrt(metres / 2) * (alpha + beta * np.sqrt(water))) @ (share, 1 - share)
    own = signals.astype(np.float64)
    for passed, kelvin in ((half_way, air), (clearness, window), (half_way, air), (emissivity, reflected)):
        own = (own - (1 - passed) * signal(kelvin)) / passed
    return b / np.log(r1 / (r2 * (own + zero)) + f) - _FREEZING
