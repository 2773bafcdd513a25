"""Turning a palette's colours back into heat."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from peddet.heat import channels

GREYS = ("white-hot", "black-hot")
NAMES = (*GREYS, "ironbow", "rainbow", "jet", "turbo", "inferno", "magma", "plasma", "viridis", "hot")

NEAR = 26.0  # in the units of _SPACE: how far compression or a vendor's variant takes most colours

# From BGR to luma and two chromas. Luma counts more, because compression smears the chromas.
_SPACE = np.array([[0.114, 0.587, 0.299], [0.5, -0.331, -0.169], [-0.081, -0.419, 0.5]], np.float32).T * (2, 1, 1)

# Stops as "position:RRGGBB". The first two are FLIR's; cameras and viewers differ in what the names mean.
_IRONBOW = (
    "0:000000 9:000051 21:14007b 34:3d0092 56:7a009d 77:af0198 92:c30b8e 107:d4216f 122:e23c2a 135:eb520a "
    "159:f57d00 180:fda300 202:fecd05 215:ffe332 228:ffef74 242:fff7cb 255:ffffff"
)
_RAINBOW = (
    "0:01034a 8:000352 16:001c6a 32:003d9a 48:0058c8 63:006fdf 72:0381d4 87:119784 96:43ab3c 112:92c606 "
    "126:d4d703 142:f2cb09 159:ffa316 174:ff6526 188:fb1e3d 198:f7184b 222:fc7479 239:ffb29b 255:ffe9d0"
)
_WEB_IRONBOW = "0:000014 64:20008c 128:cc0077 191:ffd700 255:ffffff"


@dataclass(frozen=True, eq=False)
class Palette:
    name: str
    colours: np.ndarray  # (256, 3) BGR, coldest first

    def heat(self, picture: np.ndarray) -> np.ndarray:
        """Each pixel's nearest place on the palette, as uint8."""
        codes = cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA).view("<u4")[..., 0] & 0xFFFFFF
        return self._places.take(codes)

    def distances(self, pixels: np.ndarray) -> np.ndarray:
        return np.sqrt(self._squared_distances(pixels).min(axis=1).clip(0))

    def _squared_distances(self, pixels: np.ndarray) -> np.ndarray:
        points, own = (np.asarray(colours @ _SPACE, np.float32) for colours in (pixels, self.colours))
        return points @ (-2 * own.T) + (own**2).sum(axis=1) + (points**2).sum(axis=1, keepdims=True)

    @cached_property
    def _places(self) -> np.ndarray:
        """By red, green and blue: searched on a lattice of every fourth level, and exact for its own colours."""
        lattice = np.indices((64, 64, 64), np.uint8).reshape(3, -1).T[:, ::-1] * 4 + 1.5
        nearest = np.concatenate([self._squared_distances(part).argmin(axis=1) for part in np.split(lattice, 256)])
        places = nearest.astype(np.uint8).reshape(64, 64, 64).repeat(4, axis=2).repeat(4, axis=1).repeat(4, axis=0)
        places[tuple(self.colours.T[::-1])] = np.arange(256)
        return places.ravel()


@dataclass(frozen=True)
class Fit:
    distance: float  # from a picture's colours to a palette, on average
    share: float  # of the picture's colours that are near the palette


def checked_name(name: str) -> str:
    spelled = name.lower().replace("_", "-")
    if spelled not in NAMES:
        raise ValueError(f"palette must be one of {', '.join(NAMES)}, got {name!r}")
    return spelled


@cache
def known_palettes() -> list[Palette]:
    ramp = np.arange(256, dtype=np.uint8)
    from_opencv = [name for name in NAMES if name not in (*GREYS, "ironbow")]
    x = ramp / 255
    gnuplot_rainbow = np.column_stack([np.cos(np.pi * x / 2), np.sin(np.pi * x), abs(2 * x - 0.5).clip(0, 1)])
    return [
        Palette("ironbow", _between_stops(_IRONBOW)),
        Palette("ironbow", _between_stops(_WEB_IRONBOW)),
        Palette("rainbow", _between_stops(_RAINBOW)),
        Palette("rainbow", (255 * gnuplot_rainbow).astype(np.uint8)),  # matplotlib's too
        *(
            Palette(n, cv2.applyColorMap(ramp, getattr(cv2, f"COLORMAP_{n.upper()}")).reshape(256, 3))
            for n in from_opencv
        ),
    ]


def fits(picture: np.ndarray, name: str | None) -> dict[Palette, Fit]:
    """How well each palette of this name, or each of all, fits a coloured picture."""
    pixels = channels.sample(picture)
    # Borders and text are grey and prove nothing, but a mostly grey picture is no palette.
    coloured = channels.has_colour(pixels)
    found = {}
    for palette in known_palettes():
        if name in (None, palette.name):
            distances = palette.distances(pixels)
            near = distances < NEAR
            share = min(near[coloured].mean(), (near | coloured).mean())
            found[palette] = Fit(float(distances[coloured].clip(max=2 * NEAR).mean()), float(share))
    return found


def _between_stops(stops: str) -> np.ndarray:
    places, codes = zip(*(stop.split(":") for stop in stops.split()), strict=True)
    colours = np.array([list(bytes.fromhex(code))[::-1] for code in codes])
    ramps = [np.interp(range(256), list(map(int, places)), channel) for channel in colours.T]
    return np.column_stack(ramps).round().astype(np.uint8)
