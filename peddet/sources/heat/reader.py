"""From a picture, however it shows heat, to one channel in which warmer is larger."""

import cv2
import numpy as np

from peddet.errors import warn
from peddet.sources.heat import colours, counts
from peddet.sources.heat.colours import GREYS, Fit, Palette

GUESSED_SHARE = 0.5  # of the colours must be near a palette for it to be taken
HELD_SHARE = 0.2  # or for it to be kept, in a picture that no palette fits
GOOD_SHARE = 0.8  # or for it to go unquestioned

# Distances, in the units of palettes.NEAR.
CLOSE_FIT = 10.0  # a palette that fits one picture this well, and by this much better, replaces the source's
STEADILY_BETTER = 1.6  # so does one whose distance over all pictures so far is smaller by this factor
LEAST_PICTURES = 5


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
            warn(
                subject,
                "is grey with an isotherm in colour, which hides the detail beneath it; switch the isotherm off",
            )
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


def inverted(image: np.ndarray) -> np.ndarray:
    return -image if image.dtype.kind == "f" else ~image
