"""From a picture, however it shows heat, to one channel in which warmer is larger."""

from typing import Literal

import cv2
import numpy as np

from peddet.errors import warn
from peddet.sources.heat import colours, counts
from peddet.sources.heat.colours import GREYS, Fit, Palette
from peddet.sources.heat.pixels import Crop

GUESSED_SHARE = 0.5  # of the colours must be near a palette for it to be taken
HELD_SHARE = 0.2  # or for it to be kept, in a picture that no palette fits
GOOD_SHARE = 0.8  # or for it to go unquestioned

# Distances, in the units of palettes.NEAR.
CLOSE_FIT = 10.0  # a palette that fits one picture this well, and by this much better, replaces the source's
STEADILY_BETTER = 1.6  # so does one whose distance over all pictures so far is smaller by this factor
LEAST_PICTURES = 5

SEAM, LEAST_SEAM = 4.0, 10  # where two pictures meet, most pixels differ by so many usual steps, and grey levels
COLOURFUL = 0.15  # of a visible picture's pixels

_ISOTHERM = "is grey with an isotherm in colour, which hides the detail beneath it; switch the isotherm off"
_ON_A_SCREEN = (
    "is grey with bars in colour, like a recording of a screen, so people may be missed; "
    "keep only the thermal picture with --crop (crop in Python)"
)


class HeatReader:
    """For the pictures of one source, whose palette it keeps in mind.

    A picture with a narrow range of colours fits several palettes about equally, and would otherwise be read
    through another one than its neighbours.
    """

    def __init__(self, palette: str | None = None) -> None:
        self._name = palette
        self._held: Palette | None = None
        self._distances: dict[Palette, float] = {}
        self._pictures = 0
        self._shape: tuple[int, ...] = ()

    def read(self, picture: np.ndarray, subject: object) -> np.ndarray:
        picture = colours.plain(picture)
        if picture.ndim == 3 and self._name in (None, *GREYS) and colours.has_large_isotherm(picture):
            warn(subject, _ON_A_SCREEN if colours.is_drawn_in_boxes(picture) else _ISOTHERM)
            picture = colours.unpainted(picture)
        elif picture.ndim == 3 and self._name in GREYS:
            picture = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        if picture.ndim == 3:
            return self.through_palette(picture, subject)
        if self._name not in (None, *GREYS):
            warn(subject, f"is grey and not {self._name}, so it is read as white-hot; leave the palette out")
        picture = counts.undisguised(picture, subject)
        return inverted(picture) if self._name == "black-hot" else picture

    def through_palette(self, picture: np.ndarray, subject: object) -> np.ndarray:
        if picture.shape != self._shape:  # it is from another camera
            self._shape, self._held = picture.shape, None
        fits = colours.palette_fits(picture, self._name)
        best = min(fits, key=lambda palette: fits[palette].distance)
        held_fits = self._held is not None and fits[self._held].share >= HELD_SHARE
        if self._name is None and fits[best].share < GUESSED_SHARE and not held_fits:
            warn(
                subject,
                "looks like an unknown palette or a visible-light picture, and is read as brightness, which may "
                "miss people; record white-hot, crop overlays away, or name the palette",
            )
            return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        chosen = self._held = self._chosen(fits, best)
        if self._name is None and fits[chosen].share < GOOD_SHARE:
            warn(
                subject,
                "is in colours that match every known palette badly, so people may be missed; it is read through "
                f"the one that best fits, {chosen.name}; record white-hot, or crop overlays away",
            )
        elif self._name is None:
            warn(
                subject, f"is in colour, and is read through the palette that fits, {chosen.name}; name one to be sure"
            )
        elif fits[chosen].share < GOOD_SHARE:
            warn(
                subject, f"has colours that {self._name} does not; check the palette, and that arrays are in BGR order"
            )
        return chosen.heat(picture)

    def _chosen(self, fits: dict[Palette, Fit], best: Palette) -> Palette:
        closest = fits[best].distance
        if self._held is None or closest < CLOSE_FIT < fits[self._held].distance - closest:
            self._distances = dict.fromkeys(fits, 0.0)
            self._pictures = 0
            self._held = best
        self._pictures += 1
        for palette, fit in fits.items():
            self._distances[palette] += fit.distance
        leader = min(fits, key=self._distances.__getitem__)
        if self._pictures >= LEAST_PICTURES and self._distances[self._held] > STEADILY_BETTER * self._distances[leader]:
            return leader
        return self._held


def heat_of(picture: np.ndarray, palette: str | None, subject: object) -> np.ndarray:
    """For a picture on its own. With no palette, colour is matched to the known ones."""
    return HeatReader(palette).read(picture, subject)


def thermal_part(picture: np.ndarray, subject: object) -> Crop:
    """The whole frame, unless it holds a visible picture beside, above or below the thermal one."""
    whole = Crop.whole(picture)
    if picture.dtype != np.uint8 or not (parts := _two_pictures(picture)):
        return whole
    kinds = [_kind(part.of(picture)) for part in parts]
    options = [f"--crop {','.join(map(str, part))}" for part in parts]
    if sorted(kinds) == ["thermal", "visible"]:
        thermal = kinds.index("thermal")
        warn(
            subject,
            f"holds a thermal and a visible picture, and only the thermal one is searched, as with {options[thermal]}",
        )
        return parts[thermal]
    if "plain" not in kinds and parts[0][2:] == parts[1][2:]:
        warn(
            subject, f"seems to hold two pictures, so people may be counted twice; keep one with {' or '.join(options)}"
        )
    return whole


def _two_pictures(picture: np.ndarray) -> tuple[Crop, Crop] | None:
    """Only a frame that is as wide as 16:9, or is higher than wide, has room for two."""
    height, width = picture.shape[:2]
    if width >= 1.7 * height and (x := _seam(picture)):
        return Crop(0, 0, x, height), Crop(x, 0, width - x, height)
    if height >= 1.1 * width and (y := _seam(picture.swapaxes(0, 1))):
        return Crop(0, 0, width, y), Crop(0, y, width, height - y)
    return None


def _seam(picture: np.ndarray) -> int | None:
    """The column near the middle at which nearly every row jumps."""
    first = picture.shape[1] // 4
    rows = np.atleast_3d(picture[:: max(len(picture) // 24, 1), first : 3 * first]).astype(np.int16)
    if rows.shape[1] < 32:
        return None
    steps = np.sort(abs(np.diff(rows, axis=1)).max(axis=2), axis=0)[len(rows) // 3]
    column = int(steps.argmax())
    rivals = np.delete(steps, np.s_[max(column - 2, 0) : column + 3])
    return first + column + 1 if steps[column] >= max(SEAM * np.median(steps), 2 * rivals.max(), LEAST_SEAM) else None


def _kind(picture: np.ndarray) -> Literal["plain", "thermal", "visible"]:
    """A picture in colour is thermal if a palette fits it."""
    pixels = colours.sample(np.atleast_3d(picture))[:, :3]
    lower, upper = np.percentile(pixels.max(axis=1), (20, 80))
    coloured = colours.has_colour(pixels).mean()
    if coloured < COLOURFUL:
        return "thermal" if upper - lower > 2 else "plain"
    best = max(fit.share for fit in colours.palette_fits(picture[..., :3], None).values())
    if best >= GUESSED_SHARE:
        return "thermal"
    return "visible" if upper - lower > 2 else "plain"


def inverted(image: np.ndarray) -> np.ndarray:
    return -image if image.dtype.kind == "f" else ~image
