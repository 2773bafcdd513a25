"""Telling grey from colour, also under a painted isotherm, and turning a palette's colours back into heat."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

DRIFT = 12  # levels by which compression lets the channels of grey come apart
COLOURED_SHARE = 0.02  # of the pixels: less is a logo, a cursor or an isotherm
ISOTHERM_SHARE = 0.3  # of the pixels: more is a palette
PAINT_SHARE = 0.4  # of an isotherm's coloured pixels are vivid, and the others are their fringe
VIVID = 80  # levels between red and blue, from which a pixel is paint and not the noise of compression
FRINGE = 24  # the same next to paint, where compression has thinned it
BOX_SHARE = 0.85  # of its bounding box, that a bar with lettering on it fills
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


def is_drawn_in_boxes(image: np.ndarray) -> bool:
    """Whether a picture's colour lies in rectangles, as in a window's bars. An isotherm follows warm things' shapes."""
    small = np.ascontiguousarray(image[::4, ::4])
    coloured = has_colour(small.reshape(-1, 3)).reshape(small.shape[:2])
    _, _, (_, *areas), _ = cv2.connectedComponentsWithStats(coloured.astype(np.uint8))
    _, _, widths, heights, counts = np.reshape(areas, (-1, 5)).T
    return bool(counts[counts > BOX_SHARE * widths * heights].sum() > counts.sum() / 2)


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


GREYS = ("white-hot", "black-hot")
PALETTE_NAMES = (*GREYS, "ironbow", "rainbow", "jet", "turbo", "inferno", "magma", "plasma", "viridis", "hot")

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


def checked_palette(name: str) -> str:
    spelled = name.lower().replace("_", "-")
    if spelled not in PALETTE_NAMES:
        raise ValueError(f"palette must be one of {', '.join(PALETTE_NAMES)}, got {name!r}")
    return spelled


@cache
def known_palettes() -> list[Palette]:
    ramp = np.arange(256, dtype=np.uint8)
    from_opencv = [name for name in PALETTE_NAMES if name not in (*GREYS, "ironbow")]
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


def palette_fits(picture: np.ndarray, name: str | None) -> dict[Palette, Fit]:
    """How well each palette of this name, or each of all, fits a coloured picture."""
    pixels = sample(picture)
    # Borders and text are grey and prove nothing, but a mostly grey picture is no palette.
    coloured = has_colour(pixels)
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
