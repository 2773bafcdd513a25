"""Shapes that are lifted from frames or made from outlines, and set into other frames at any contrast."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from peddet import boxes

MIN_HEIGHT = 45  # px: the outline of a smaller person is too vague to lift
_MARGIN = 0.06  # of the box's height


@dataclass(frozen=True, eq=False)
class Cutout:
    cover: np.ndarray  # from 0 to 1
    texture: np.ndarray  # about 1 where covered
    box: np.ndarray  # in those arrays' pixels

    def turned(self, degrees: float, flattening: float) -> "Cutout":
        """About its centre, and then pressed down, as what lies on the ground looks from a little above."""
        rows, columns = self.cover.shape
        side = max(rows, columns) + 8
        matrix = cv2.getRotationMatrix2D((columns / 2, rows / 2), degrees, 1)
        matrix[:, 2] += ((side - columns) / 2, (side - rows) / 2)
        matrix[1] *= flattening
        cover = cv2.warpAffine(self.cover, matrix, (side, side))
        texture = cv2.warpAffine(self.texture, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
        return _trimmed(cover, texture)

    def bent(self, degrees: float) -> "Cutout":
        """A standing person whose upper half leans over."""
        rows, columns = self.cover.shape
        room = ((0, 0), (rows // 2, rows // 2))
        cover, texture = np.pad(self.cover, room), np.pad(self.texture, room, "edge")
        hips = round(self.box[1] + 0.5 * (self.box[3] - self.box[1]))
        matrix = cv2.getRotationMatrix2D((rows // 2 + columns / 2, hips), degrees, 1)
        above = np.arange(rows)[:, None] < hips + 0.07 * rows
        trunk = cv2.warpAffine(cover * above, matrix, cover.shape[::-1])
        trunk_texture = cv2.warpAffine(texture, matrix, cover.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        cover[: hips - round(0.04 * rows)] = 0
        return _trimmed(np.maximum(cover, trunk), texture + trunk * (trunk_texture - texture))

    @property
    def flatness(self) -> float:
        """Its height over its longer side."""
        width, height = self.box[2:] - self.box[:2]
        return height / max(width, height)


def _trimmed(cover: np.ndarray, texture: np.ndarray) -> Cutout:
    x, y, width, height = cv2.boundingRect((cover > 0.5).view(np.uint8))
    left, top = max(x - 3, 0), max(y - 3, 0)
    kept = np.s_[top : y + height + 3, left : x + width + 3]
    return Cutout(cover[kept], texture[kept], np.array([x - left, y - top, x - left + width, y - top + height]))


def lift(image: np.ndarray, box: np.ndarray) -> Cutout | None:
    """A person who is plainly warmer than all that is beside them, or None."""
    height = box[3] - box[1]
    x1, y1, x2, y2 = np.rint(box + _MARGIN * height * np.array([-1, -1, 1, 1])).astype(int)
    if height < MIN_HEIGHT or min(x1, y1) < 0 or x2 > image.shape[1] or y2 > image.shape[0]:
        return None
    patch = image[y1:y2, x1:x2]
    sides = cv2.blur(np.column_stack([patch[:, :2].mean(axis=1), patch[:, -2:].mean(axis=1)]), (1, 9))
    across = np.linspace(0, 1, patch.shape[1], dtype=np.float32)
    excess = patch - (sides[:, :1] * (1 - across) + sides[:, 1:] * across)
    warmth = float(np.percentile(excess, 80))
    cover = (excess / max(warmth, 1e-6) * 4 - 0.8).clip(0, 1)
    rows = cover[round(0.1 * len(cover)) : round(0.85 * len(cover))]
    rim = max(cover[0].mean(), cover[-1].mean(), cover[:, [0, -1]].mean() * 3)
    if warmth < 0.12 or rim > 0.08 or rows.max(axis=1).min() < 0.5 or not 0.22 < cover.mean() < 0.5:
        return None
    return Cutout(cover, excess / np.average(excess, weights=cover), box - (x1, y1, x1, y1))


def paste(
    image: np.ndarray,
    cutout: Cutout,
    height: float,
    taken: np.ndarray,
    rng: np.random.Generator,
    centre: np.ndarray | None = None,
    faintest: float = 0.015,
    hot: bool = False,
) -> np.ndarray | None:
    """Set it at `centre` or else anywhere, from colder than its background to hotter.

    What is `hot` stands out by a third to all of a frame's range, as people do on a cold night.
    Returns its box, or None if that would leave the image or touch a `taken` box.
    """
    zoom = height / (cutout.box[3] - cutout.box[1])
    size = np.maximum(np.rint(np.multiply(cutout.cover.shape[::-1], (zoom * rng.uniform(0.9, 1.15), zoom))), 1)
    room = image.shape[::-1] - size
    if room.min() < 0:
        return None
    corner = rng.integers(room + 1) if centre is None else np.rint(centre - size / 2).astype(int)
    if (corner < 0).any() or (corner > room).any():
        return None
    x, y = corner
    width, rows = size.astype(int)
    box = cutout.box * np.tile(size / cutout.cover.shape[::-1], 2) + (x, y, x, y)
    if boxes.intersections(box[None], taken).sum() > 0:
        return None
    shrinking = cv2.INTER_AREA if zoom < 0.7 else cv2.INTER_LINEAR
    cover, texture = (
        cv2.resize(part, (width, rows), interpolation=shrinking) for part in (cutout.cover, cutout.texture)
    )
    place = image[y : y + rows, x : x + width]
    # Anything fainter than the background's own texture could not be labelled.
    strength = max(float(place.std()), faintest) * rng.uniform(1.5, 4)
    offset = rng.choice([1.0, 1.0, 0.6, 0.3, 0.0, -0.7])
    cover = cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.4, 0.9))
    if hot:
        _paste_hot(place, cover, texture, rng)
    else:
        place += cover * (np.median(place) + strength * (offset + rng.uniform(0.5, 1.1) * (texture - 1)) - place)
    return box


def _paste_hot(place: np.ndarray, cover: np.ndarray, texture: np.ndarray, rng: np.random.Generator) -> None:
    """Some pass the camera's white or the bound that tone sets, and a few pass it so far that they are flat."""
    ground = float(np.median(place))
    strength = max(1.1 - ground, 0.3) * rng.uniform(0.35, 1)
    excess = strength * (1 + rng.uniform(0.75, 1.05) * (texture - 1)).clip(0)
    gain = rng.uniform(1.5, 4) if rng.random() < 0.2 else 1
    white = np.maximum(place, ground + strength * rng.uniform(0.9, 1.8))
    place[:] = np.minimum(place + cover * (ground + gain * excess - place), white)


SKIN = 1  # its number among the parts; 0 is outside
HEAD = 0.13  # of a person's height


@dataclass(frozen=True, eq=False)
class Outlines:
    parts: np.ndarray  # (n, rows, columns) uint8: a number for each garment
    grey: np.ndarray  # the photographs inside them

    @classmethod
    def load(cls, path: Path) -> "Outlines":
        with np.load(path) as arrays:
            return cls(arrays["parts"], arrays["grey"])

    def person(self, rng: np.random.Generator) -> Cutout:
        index = rng.integers(len(self.parts))
        side = rng.choice([-1, 1])
        parts, grey = self.parts[index, :, ::side], self.grey[index, :, ::side]
        x, y, width, height = cv2.boundingRect(np.ascontiguousarray(parts))

        temperatures = 1 + rng.uniform(0.1, 0.6) * rng.standard_normal(256, np.float32)
        temperatures[SKIN] = rng.uniform(1.1, 2.2)
        texture = temperatures[parts]
        texture[: y + round(HEAD * height)] += rng.uniform(0, 0.6)
        texture += np.float32(rng.normal(0, 0.4) / 128) * (grey - np.float32(grey[parts > 0].mean()))
        texture += cv2.resize(rng.uniform(0, 0.3) * rng.standard_normal((12, 8), np.float32), parts.shape[::-1])
        cover = (parts > 0).astype(np.float32)
        return Cutout(cover, np.where(parts > 0, texture, np.float32(1)), np.array([x, y, x + width, y + height]))

    def crowd(self, count: int, rng: np.random.Generator) -> tuple[Cutout, np.ndarray, np.ndarray]:
        """People shoulder to shoulder, the box of each in the cutout's pixels, and the share of each that shows."""
        rows, columns = self.parts.shape[1:]
        lefts = rng.permutation(np.cumsum(rng.uniform(0.1, 0.4, count) * rows).astype(int))
        lefts -= lefts.min()
        tops = np.sort(rng.integers(rows // 5, size=count))  # who stands lower is nearer
        owner = np.full((rows + tops.max(), columns + lefts.max()), -1)
        texture = np.ones(owner.shape, np.float32)
        people, sizes = np.empty((count, 4)), np.empty(count)
        for number, (x, y) in enumerate(zip(lefts, tops, strict=True)):
            person, place = self.person(rng), np.s_[y : y + rows, x : x + columns]
            inside = person.cover > 0
            owner[place][inside] = number
            texture[place][inside] = person.texture[inside] + rng.normal(0, 0.15)
            people[number], sizes[number] = person.box + np.array([x, y, x, y]), inside.sum()
        whole = np.concatenate([people[:, :2].min(axis=0), people[:, 2:].max(axis=0)])
        shown = np.bincount(owner[owner >= 0], minlength=count) / sizes
        return Cutout((owner >= 0).astype(np.float32), texture, whole), people, shown
